"""One configured server, and the task that owns its connection."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from ..config.schema import Plugin, Settings
from ..errors import ExplainedError
from .catalogue import catalogue
from .log import ServerLog
from .offer import Offer, qualify

if TYPE_CHECKING:
    from .connection import Connection

State = Literal["idle", "connecting", "connected", "failed"]

_RELIST_PAUSE_SECONDS = 0.1


class Server:
    def __init__(self, plugin: Plugin, settings: Settings, on_change: Callable[[], None]) -> None:
        self.plugin = plugin
        self.prefix = qualify(plugin.name)
        self.state: State = "idle"
        self.error = ""
        self.offer = Offer()
        self.catalogue = ""
        self.log = ServerLog()
        self._settings = settings
        self._on_change = on_change
        self._connection: Connection | None = None
        self._owner: asyncio.Task[None] | None = None
        self._listing = asyncio.Lock()
        self._settled = asyncio.Event()
        self._settled.set()

    def start(self) -> None:
        """Connect in the background, unless that is done or under way."""
        if self.state in ("idle", "failed"):
            self._owner = asyncio.create_task(self._serve(), name=self.prefix)
            self._enter("connecting")

    async def stop(self) -> None:
        """Return once the connection is closed and the server's processes have ended."""
        if owner := self._owner:
            self._connection = None
            if not owner.cancelling():
                owner.cancel()
            await asyncio.wait([owner])
            if self._owner is owner:
                self._owner = None
                self._enter("idle")

    async def settled(self) -> None:
        await self._settled.wait()

    async def connection(self) -> Connection:
        """The live connection. A server that is idle or has failed is started first."""
        self.start()
        await self.settled()
        if self._connection is None:
            raise ExplainedError(f"MCP server {self.plugin.name} is not connected. {self.error}".strip())
        return self._connection

    async def refresh(self) -> None:
        """Bring `offer` up to date, connecting if need be."""
        was_connected = self.state == "connected"
        connection = await self.connection()
        if was_connected:
            await self._relist(connection)

    async def _serve(self) -> None:
        await asyncio.to_thread(import_module, ".connection", __package__)
        from .connection import Connection

        seconds = self.plugin.startup_timeout_seconds or self._settings.tools.mcp_startup_timeout_seconds
        connection = Connection(self.plugin, self._settings, self.log)
        try:
            async with asyncio.timeout(seconds or None) as startup, connection.open():
                offer = await connection.offer()
                startup.reschedule(None)
                self._connection = connection
                self._enter("connected", offer)
                while True:
                    await connection.wait_for_change()
                    await self._relist(connection)
                    await asyncio.sleep(_RELIST_PAUSE_SECONDS)
        except TimeoutError:
            self._fail(f"It did not start in {seconds:g} s. See its log in /mcp, or raise startup_timeout_seconds.")
        except ExplainedError as error:
            self._fail(str(error))

    async def _relist(self, connection: Connection) -> None:
        try:
            async with self._listing:  # or an older list could arrive last
                offer = await connection.offer()
        except ExplainedError as error:
            self.log.note(f"[listing failed: {error}]")
        else:
            if connection is self._connection and offer != self.offer:
                self._enter("connected", offer)

    def _fail(self, error: str) -> None:
        self._connection = None
        self.log.note(f"[{error}]")
        self._enter("failed", error=error)

    def _enter(self, state: State, offer: Offer | None = None, error: str = "") -> None:
        self.state, self.offer, self.error = state, offer or Offer(), error
        self.catalogue = catalogue(self.prefix, self.offer)
        if state == "connecting":
            self._settled.clear()
        else:
            self._settled.set()
        self._on_change()
