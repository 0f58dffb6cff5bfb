"""What one command may touch, in terms that every back end can enforce."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from ...config.paths import real_path
from ..boundary import PROJECT_FILES, Boundary, is_within
from ..git import find_repository, is_genuine
from ..programs import search_path

# Named one by one, because shells and editors keep code that they run in the cache folder too.
_CACHES = {
    "pip": ("{cache}/pip",),
    "uv": ("{cache}/uv", ".cache/uv"),
    "poetry": ("{cache}/pypoetry",),
    "npm": (".npm",),
    "yarn": ("{cache}/yarn",),
    "pnpm": ("{cache}/pnpm", ".local/share/pnpm/store"),
    "cargo": (".cargo/registry", ".cargo/git"),
    "go": ("{cache}/go-build", "go/pkg"),
    "mvn": (".m2/repository",),
    "ccache": ("{cache}/ccache",),
}
_GIT_CONTROLS = ("hooks", "config", "config.worktree", "commondir", "gitdir")


class Plan(Struct, frozen=True):
    """All paths are real. `hidden` overrides `writable`, and `readable` overrides `hidden`."""

    workspace: Path
    scratch: Path
    writable: tuple[Path, ...] = ()
    protected: tuple[Path, ...] = ()  # read-only, though inside what is writable
    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    needed: tuple[Path, ...] = ()  # to stay in view where a back end replaces /tmp and /run
    secrets: tuple[Path, ...] = ()  # the hidden paths that hold keys and our own records
    network: bool = False

    def above(self, paths: Iterable[Path]) -> set[Path]:
        """The writable folders above `paths`. Renaming one would carry a path out from under its protection."""
        inside = (path for path in paths if is_within(path, self.writable))
        return {folder for path in inside for folder in takewhile(self._is_writable, path.parents)}

    def _is_writable(self, folder: Path) -> bool:
        return is_within(folder, self.writable)


class Launch(Struct, frozen=True):
    arguments: tuple[str, ...]
    temp_dir: str = ""  # as the command sees it
    before_exec: Callable[[], None] | None = None


class Backend(Protocol):
    label: str
    contains_processes: bool  # whether the command sees no other process, and all that it starts dies with it

    def problem(self) -> str:
        """Why it cannot work on this machine; "" if it can."""
        ...

    def launch(self, plan: Plan, command: tuple[str, ...]) -> AbstractContextManager[Launch]:
        """How to start `command` under `plan`. The process must be started inside the context."""
        ...


class Planner:
    """Works out once what holds for the whole session, and before each command what may have changed."""

    def __init__(self, boundary: Boundary) -> None:
        self._boundary = boundary
        self._hidden = tuple(dict.fromkeys((*boundary.hidden, *boundary.find_unreadable())))
        # Found only now: later, a command could have rewritten `.git` to name another repository.
        repository = find_repository(boundary.workspace)
        genuine = [repository] if repository and is_genuine(repository) else []
        self._git_dirs = tuple(folder for found in genuine for folder in (found.common_dir, found.git_dir))
        self._lfs = tuple(found.common_dir / "lfs" for found in genuine)
        self._needed = (boundary.home, *(found.top for found in genuine), *boundary.roots, *self._git_dirs)

    def plan(self, *, read_only: bool, network: bool) -> Plan:
        boundary = self._boundary
        # Git LFS writes to its store even for `git status`. A link there could lead anywhere.
        lfs = (folder for folder in self._lfs if not folder.is_symlink())
        writable = _existing(lfs if read_only else self._writable)
        protected = () if read_only else self._protected(writable)
        return Plan(
            boundary.workspace,
            boundary.scratch,
            writable,
            protected,
            hidden=_outermost(_existing(self._hidden), boundary.reopened),
            readable=_existing(boundary.reopened),
            needed=(*self._needed, *boundary.readable),
            secrets=(*boundary.own_folders, *boundary.credentials),
            network=network,
        )

    @cached_property
    def _writable(self) -> tuple[Path, ...]:
        folders = (*self._boundary.roots, *self._git_dirs, *_toolchain_caches())
        return _outermost(folder for folder in folders if not is_within(folder, self._hidden))

    def _protected(self, writable: tuple[Path, ...]) -> tuple[Path, ...]:
        """What does not exist cannot be covered, so the folders that must not be planted are made first."""
        git = self._boundary.workspace / ".git"
        repositories = {git, *self._git_dirs, *(config.parent for config in git.glob("modules/*/config"))}
        hooks = (folder / "hooks" for folder in repositories if (folder / "config").is_file())
        _make_folders(folder for folder in (*self._boundary.own_folders, *hooks) if is_within(folder, writable))
        paths = [folder / name for folder in repositories for name in _GIT_CONTROLS]
        paths += (self._boundary.workspace / name for name in PROJECT_FILES)
        paths += [git] if git.is_file() else []
        return tuple(path for path in set(map(real_path, _existing(paths))) if is_within(path, writable))


def _toolchain_caches() -> tuple[Path, ...]:
    """The caches of the tools that are installed, apart from any that holds a folder on PATH."""
    home = Path.home()
    cache = os.environ.get("XDG_CACHE_HOME") or ("Library/Caches" if os.uname().sysname == "Darwin" else ".cache")
    names = (name for program, names in _CACHES.items() if shutil.which(program) for name in names)
    folders = {(home / name.format(cache=cache)).resolve() for name in names}
    programs = [folder.resolve() for folder in search_path()]
    caches = tuple(sorted(folder for folder in folders if not any(is_within(p, (folder,)) for p in programs)))
    _make_folders(caches)
    return caches


def _make_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)


def _existing(paths: Iterable[Path]) -> tuple[Path, ...]:
    return tuple(filter(os.path.exists, paths))


def _outermost(paths: Iterable[Path], reopened: tuple[Path, ...] = ()) -> tuple[Path, ...]:
    """Leave out each path that another covers, unless it lies in a folder that is `reopened`."""
    kept: list[Path] = []
    for path in sorted(set(paths)):
        if not is_within(path, kept) or is_within(path, reopened):
            kept.append(path)
    return tuple(kept)
