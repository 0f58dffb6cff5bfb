"""The agent loop: ask the model, run its calls, and go round until it answers."""

from collections.abc import Awaitable, Callable

from ..errors import ExplainedError
from ..providers.base import ContextOverflowError, ProviderError, Reply
from .calls import label_of, parse_calls, run_calls
from .compaction import KEPT_STEPS, Compactor
from .entries import Replied
from .events import Notice, QuestionAsked, Working
from .exchange import Exchange
from .host import Delegate
from .loops import LoopWatch
from .notes import Notes
from .prompts import HAND_OFF
from .repair import send_with_repair
from .thread import Thread

HAND_OFF_ATTEMPTS = 2
OVERFLOW_ATTEMPTS = 3
GO_ON = "Go on"


class Agent:
    """The main agent, the planner and each sub-agent are this loop on a thread of their own."""

    def __init__(
        self, thread: Thread, notes: Notes, *, read_only: bool = False, delegate: Delegate | None = None
    ) -> None:
        self.thread = thread
        self._runtime, self._notes = thread.runtime, notes
        self._read_only, self._delegate = read_only, delegate

    async def work(self, hear_person: Callable[[], Awaitable[None]] | None = None) -> str:
        """Return the closing reply. `hear_person` adds what was typed meanwhile, before each step."""
        loops, mid_turn, may_compact_early = LoopWatch(), False, True
        while True:
            await self._check_budget()
            if hear_person:
                await hear_person()
            self._notes.update(self.thread)
            compactor = self._compactor()
            rates = self._runtime.rates(self.thread.history.model) if may_compact_early else None
            if compactor.is_due(rates, mid_turn=mid_turn):
                may_compact_early = await self._compact(compactor, KEPT_STEPS, "", insist=compactor.is_forced)
            reply, thought_seconds = await self._reply_that_fits()
            parsed = parse_calls(reply)
            provider = self.thread.history.model.provider
            replied = self.thread.append(Replied(reply, provider, thought_seconds, tuple(map(label_of, parsed))))
            if not reply.calls:
                if reply.truncated:
                    self._runtime.emit(Notice("The answer was cut off by the model's output limit.", "warning"))
                return replied.reply.text
            self._tell(Working("running tools"))
            results = await run_calls(self.thread, replied, parsed, read_only=self._read_only, delegate=self._delegate)
            if warning := loops.observe(reply.calls, results):
                self.thread.note("loop", warning)
            mid_turn = True

    async def compact(self, focus: str) -> None:
        """The person asks for it, so even a short conversation gives up all but its last step."""
        compactor = self._compactor()
        steps = KEPT_STEPS if compactor.cut().removes_steps else 1
        if not compactor.cut(steps).removes_steps:
            raise ExplainedError("There is nothing to compact yet.")
        await self._compact(compactor, steps, focus, insist=False)

    def _compactor(self, window: int | None = None) -> Compactor:
        return Compactor(self.thread.history, self._runtime.settings, window)

    async def _reply_that_fits(self) -> tuple[Reply, float]:
        """The provider knows its window better than the settings do: on an overflow, compact and try again."""
        exchange = Exchange(self.thread)
        for _ in range(OVERFLOW_ATTEMPTS):
            try:
                return await send_with_repair(self.thread, exchange.reply), exchange.thought_seconds
            except ContextOverflowError:
                compactor = self._compactor(window=self.thread.history.tokens)
                if not (cut := compactor.cut()).removes_steps:
                    break
                # A request for a hand-off note would overflow too, so the last one has to serve again.
                self.thread.append(compactor.entry(cut, self._last_hand_off()))
        raise ExplainedError(
            f"The request does not fit {self.thread.history.model.name}, even when compacted. Send less at once, or "
            "use a model with a larger window."
        )

    async def _compact(self, compactor: Compactor, steps: int, focus: str, *, insist: bool) -> bool:
        self._tell(Working("compacting"))
        cut = compactor.cut(steps)
        hand_off = await self._hand_off(compactor.hand_off_tokens * 2 // 3, focus)
        if not hand_off and not insist:
            self._runtime.emit(Notice("Compaction is put off: the model wrote no hand-off note.", "warning"))
            return False
        self.thread.append(compactor.entry(cut, hand_off or self._last_hand_off()))
        return True

    async def _hand_off(self, words: int, focus: str) -> str:
        """The request extends the current one, so it is a cache hit. Calls in its reply are never run."""
        instruction = HAND_OFF.format(words=words) + (f" The person asks you to dwell on: {focus}" if focus else "")
        for _ in range(HAND_OFF_ATTEMPTS):
            try:
                reply = await Exchange(self.thread, aside=instruction).reply()
            except ProviderError:
                continue
            if reply.text.strip() and not reply.calls:
                return reply.text
        return ""

    def _last_hand_off(self) -> str:
        return self.thread.history.compaction.hand_off if self.thread.history.compaction else ""

    async def _check_budget(self) -> None:
        runtime = self._runtime
        async with runtime.budget.asking:
            while limit := runtime.budget.exceeded(runtime.ledger.turn):
                if runtime.budget.declined or not runtime.interactive:
                    raise ExplainedError(limit)
                question = f"{limit} Allow as much again?"
                if await runtime.ask(QuestionAsked, question, (GO_ON, "Stop")) == GO_ON:
                    runtime.budget.extend()
                else:
                    runtime.budget.declined = True

    def _tell(self, event: Working) -> None:
        if not self.thread.is_sub_agent:
            self._runtime.emit(event)
