"""Whether a request runs, asks or is refused. Deny beats ask, ask beats allow, and the mode settles the rest."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ..config.rules import Rule, parse_rule
from ..config.schema import Settings
from .boundary import Boundary, is_within
from .commands import rules as command_rules
from .commands.paths import named_paths, written_paths
from .commands.readonly import is_read_only_line
from .matching import (
    PATH_TOOLS,
    first_on_path,
    fixed_start,
    host_of,
    matches_text,
    matches_url,
    names_tool,
    path_pattern,
)
from .request import Mode, Request, Verdict
from .sandbox import Sandbox

if TYPE_CHECKING:
    from .commands.model import Line

_ALLOW = Verdict("allow")
_CLOSED_MODES: dict[Mode, Verdict] = {
    "plan": Verdict("deny", "Plan mode allows only reading. Finish the plan; the person will then switch modes."),
    "deny": Verdict("deny", "Deny mode allows only reading and what a rule allows. Tell the person what you need."),
}


class Policy:
    def __init__(self, settings: Settings, boundary: Boundary, sandbox: Sandbox, *, interactive: bool) -> None:
        self._boundary = boundary
        self._sandbox = sandbox
        self._interactive = interactive
        self._network = settings.sandbox.network
        self._deny = [parse_rule(text) for text in settings.permissions.deny]
        self._ask = [parse_rule(text) for text in settings.permissions.ask]
        self._allow = [parse_rule(text) for text in settings.permissions.allow]

    def grant(self, rules: Iterable[str]) -> None:
        """Add allow rules for the rest of this session."""
        self._allow += map(parse_rule, rules)

    def judge(self, request: Request, mode: Mode) -> Verdict:
        """The answer is never "ask" when there is nobody to ask."""
        verdict = self._judge_command(request, mode) if request.tool == "bash" else self._judge_call(request, mode)
        if verdict.action == "ask" and not self._interactive:
            remedy = f" An allow rule would permit it: {', '.join(verdict.rules)}" if verdict.rules else ""
            return Verdict("deny", f"Refused, since nobody is here to approve it. {verdict.reason}{remedy}")
        return verdict

    def _judge_call(self, request: Request, mode: Mode) -> Verdict:
        if rule := next((rule for rule in self._deny if self._matches(rule, request, wide=True)), None):
            return _denied_by(rule)
        if mode == "plan" and request.effect not in ("read", "fetch"):
            return _CLOSED_MODES[mode]
        allowed = any(self._permits(rule, request) for rule in self._allow)
        if request.effect == "fetch" and request.caution and not allowed:
            return Verdict("deny", f"{request.caution} Only the allow rule {_rule_for(request)} permits it.")
        verdict = _ALLOW if allowed else self._by_mode(request, mode)
        rule = next((rule for rule in self._ask if self._matches(rule, request, wide=True)), None)
        return _asked_by(rule) if rule and verdict.action != "deny" else verdict

    def _by_mode(self, request: Request, mode: Mode) -> Verdict:
        rules = (_rule_for(request),)
        if request.effect == "read" and not request.caution:
            return _ALLOW
        if mode == "deny":
            return _CLOSED_MODES[mode]
        if request.caution:
            return Verdict("ask", request.caution, rules if request.effect == "read" else ())
        if request.effect == "fetch" and not self._network:
            return Verdict("ask", "It uses the network.", rules)
        if mode == "allow" or not self._interactive:
            return _ALLOW
        return Verdict("ask", "It uses the network." if request.effect == "fetch" else "It makes a change.", rules)

    def _permits(self, rule: Rule, request: Request) -> bool:
        """Where there is a caution, only a rule that names the place counts: `Edit` alone does not open git's hooks."""
        if not self._matches(rule, request, wide=False):
            return False
        if not request.caution:
            return True
        start = fixed_start(rule)
        if request.effect == "fetch":
            return host_of(request.subject) in start.lower()
        return bool(start) and (request.effect == "read" or start == rule.pattern)

    def _matches(self, rule: Rule, request: Request, *, wide: bool) -> bool:
        if not names_tool(rule, request.tool) and not (rule.tool == "read_file" and wide and request.tool == "grep"):
            return False
        if request.effect == "fetch":
            return matches_url(rule, request.subject)
        if request.tool in PATH_TOOLS:
            workspace = self._boundary.workspace
            return bool(path_pattern(rule, workspace, wide=wide).match(str(workspace / request.subject)))
        return matches_text(rule, request.subject)

    def _judge_command(self, request: Request, mode: Mode) -> Verdict:
        from .commands.parse import parse_line  # loads tree-sitter

        line = parse_line(request.subject)
        paths = named_paths(line, self._boundary.workspace)
        if rule := self._restricting(self._deny, request, line, paths):
            return _denied_by(rule)
        if request.access != "host" and (hidden := next(filter(self._is_hidden_file, paths), None)):
            return Verdict("deny", f"{hidden} is off limits to commands. Go on without it, or ask the person.")
        verdict = self._command_by_mode(request, mode, line, paths)
        if verdict.action == "deny":
            return verdict
        if rule := self._restricting(self._ask, request, line, paths):
            return _asked_by(rule)
        for rule in _about(self._deny + self._ask, "bash", request.access):
            if command_rules.may_match(rule, line) and not command_rules.allows_exactly(self._allow, line):
                reason = f"An expansion or piped script could make it match the rule {rule.text}. Written out, it can be checked."
                return Verdict("ask", reason)
        return verdict

    def _restricting(self, rules: list[Rule], request: Request, line: "Line", paths: list[Path]) -> Rule | None:
        """The first rule that matches a command of the line, a file that it names or a file that it redirects to."""
        workspace = self._boundary.workspace
        matches = [rule for rule in _about(rules, "bash", request.access) if command_rules.surely_matches(rule, line)]
        for tools, places in ((("read", "read_file"), paths), (("edit",), written_paths(line, workspace))):
            matches += filter(None, (first_on_path(_about(rules, *tools), path, workspace) for path in places))
        return matches[0] if matches else None

    def _command_by_mode(self, request: Request, mode: Mode, line: "Line", paths: list[Path]) -> Verdict:
        access = self._sandbox.wider_access(request.access)
        reads = not request.access and is_read_only_line(line) and not any(map(self._is_private, paths))
        if mode == "plan" and not reads:
            return _CLOSED_MODES[mode]
        if self._sandbox.missing and not self._interactive:
            return Verdict("deny", f"Commands cannot run: no sandbox works here. {self._sandbox.remedy}")
        rules = _about(self._allow, access or "bash")
        if command_rules.allows(rules, line) and not (access == "host" and self._interactive):
            return _ALLOW
        if mode == "deny" and not reads:
            return _CLOSED_MODES[mode]
        if access == "host" and self._interactive:
            return Verdict("ask", "It would run outside the sandbox, with all your rights.")
        if access:
            reason = "It wants the network." if access == "network" else "It would run outside the sandbox."
        elif not line.parsed:
            reason = "The line cannot be parsed for sure. A simpler one, or a script file, can be checked."
        elif self._sandbox.missing:
            reason = "No sandbox works here, so it would run with all your rights."
        elif reads or mode == "allow" or not self._interactive:
            return _ALLOW
        else:
            reason = "It reads your files outside the workspace." if is_read_only_line(line) else "It may make changes."
        return Verdict("ask", reason, command_rules.narrowest_rules((access or "bash").title(), rules, line))

    def _is_hidden_file(self, path: Path) -> bool:
        return self._boundary.is_hidden(path) and not path.is_relative_to("/proc")  # a command has its own /proc

    def _is_private(self, path: Path) -> bool:
        return is_within(path, (Path.home().resolve(),)) and not self._boundary.is_open(path)


def _about(rules: list[Rule], *tools: str | None) -> list[Rule]:
    return [rule for rule in rules if rule.tool in tools]


def _denied_by(rule: Rule) -> Verdict:
    return Verdict("deny", f"The rule {rule.text} denies this. Do not work around it; go on without it or ask.")


def _asked_by(rule: Rule) -> Verdict:
    return Verdict("ask", f"The rule {rule.text} asks first.")


def _rule_for(request: Request) -> str:
    """The narrowest useful rule that allows a call other than a command."""
    if request.effect == "fetch":
        return f"web_fetch({host_of(request.subject)})"
    if request.tool not in PATH_TOOLS:
        return request.tool
    family, path = "Read" if request.effect == "read" else "Edit", request.subject
    return f"{family}={path}" if {"*", "?", "~"} & set(path) else f"{family}({path})"
