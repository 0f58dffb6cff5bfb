"""One turn: from the person's message to the closing reply."""

import asyncio
from collections import deque

from msgspec import Struct

from ..errors import ExplainedError
from .entries import VERDICT, Ended, Said
from .events import Outcome, PlanProposed, QueueChanged, TurnEnded
from .host import PersonHost
from .ledger import Totals
from .references import attach
from .runtime import Runtime
from .team import Team

INTERRUPTED = "The person interrupted your last turn. Do not take it up again unless they ask."


class Message(Struct, frozen=True):
    text: str
    typed: str = ""


class Turn:
    """A message leaves `queue` only once it is in the log, so no failure can lose it."""

    def __init__(self, runtime: Runtime, team: Team, queue: deque[Message]) -> None:
        self._runtime, self._team, self._queue = runtime, team, queue
        self._thread = team.main.thread
        self._opened = False

    async def run(self) -> Outcome:
        try:
            answer = await self._answer()
        except asyncio.CancelledError:
            return await self._end("stopped")
        except ExplainedError as error:
            return await self._end("failed", error=str(error))
        except Exception as error:
            # The session is whole, so a fault of ours ends the turn and not the program.
            return await self._end("failed", error=f"reasonix-tui failed: {type(error).__name__}: {error}")
        return await self._end("done", answer)

    async def _answer(self) -> str:
        runtime = self._runtime
        runtime.budget = runtime.new_budget()
        await self._team.notes.open(self._thread)
        await self._hear_person()
        if not self._opened:
            raise asyncio.CancelledError  # the message was taken back
        runtime.log.save()
        await asyncio.to_thread(runtime.log.sync)
        while runtime.mode == "plan":
            plan = await self._team.plan(self._hear_person)
            if not await self._settle(plan):
                return plan
        return await self._team.main.work(self._hear_person)

    async def _settle(self, plan: str) -> bool:
        """Let the person approve, amend or drop a plan. Return whether the turn goes on."""
        runtime = self._runtime
        verdict: bool | str | None = None
        if runtime.interactive:
            verdict = await runtime.ask(PlanProposed, plan)
        if isinstance(verdict, str):
            self._queue.append(Message(verdict))
            return True
        outcome = {
            True: "approved the plan. Carry it out now.",
            False: "dropped the plan.",
            None: "was shown the plan.",
        }
        text = f"The person {outcome[verdict]}"
        if self._team.planner:
            self._team.planner.thread.note(VERDICT, text if not verdict else "The person approved the plan.")
            text = f"A planner wrote this plan:\n{plan}\n\n{text}"
        self._thread.note(VERDICT, text)
        if verdict:
            runtime.set_mode(runtime.working_mode)
        return bool(verdict)

    async def _hear_person(self) -> None:
        while self._queue:
            message = self._queue[0]
            attachments = await attach(message.text, PersonHost(self._thread, "").context)
            if not self._queue or self._queue[0] is not message:
                continue  # taken back while its references were being read
            if not self._opened:
                self._note_interruption()
                self._team.notes.update(self._thread)  # so that the person's words come last
            said = self._thread.append(Said(message.text, message.typed, tuple(attachments), steering=self._opened))
            self._queue.popleft()
            self._runtime.emit(QueueChanged(tuple(queued.typed or queued.text for queued in self._queue)))
            if not self._opened:
                self._opened = True
                self._runtime.snapshots.begin_turn(said.id)

    def _note_interruption(self) -> None:
        path = self._thread.history.path
        last = next((entry for entry in reversed(path) if isinstance(entry, Ended | Said)), None)
        if isinstance(last, Ended) and last.outcome == "stopped":
            self._thread.note("interrupt", INTERRUPTED)

    async def _end(self, outcome: Outcome, answer: str = "", error: str = "") -> Outcome:
        runtime = self._runtime
        error = runtime.redactor.clean(error)
        if self._opened:
            self._thread.append(Ended(outcome, error))
            try:
                runtime.log.save()
            except ExplainedError as unsaved:
                outcome, error = "failed", str(unsaved)
        self._team.notes.check_memory()
        runtime.emit(TurnEnded(outcome, answer, runtime.ledger.turn if self._opened else Totals(), error))
        return outcome
