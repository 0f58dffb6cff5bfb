"""The Cache pane, and the one-line gauge that stands in for the side panes on a narrow screen."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from .cells import MUTED, one_line, spread

EIGHTHS = " ▏▎▍▌▋▊▉"
LEVELS = "▁▂▃▄▅▆▇█"
WARM = 0.8
SMALL_BAR = 8


@dataclass(frozen=True, slots=True)
class CacheFigures:
    """Amounts are already worded: money where there is a price, and otherwise tokens."""

    requests: int = 0
    hit_rate: float | None = None  # of the turn; None where the provider reports no cache figures
    hit: str = ""
    cached: str = ""  # the provider's own count for the latest request
    turn: str = ""
    session: str = ""
    split: str = ""
    per_turn: Sequence[float] = ()
    saved: str = ""
    context: str = ""
    band: str = ""
    models: Sequence[tuple[str, str]] = ()
    miss: str = ""


def bar(share: float, width: int, colour: str) -> Content:
    whole, part = divmod(round(share * width * 8), 8)
    filled = "█" * whole + EIGHTHS[part].strip()
    return Content.assemble(
        (filled, f"{colour} on $foreground 10%"), (" " * (width - len(filled)), "on $foreground 10%")
    )


def sparkline(values: Sequence[float]) -> str:
    top = max(values, default=0) or 1
    return "".join(LEVELS[round(value / top * (len(LEVELS) - 1))] for value in values)


def _hit_gauge(figures: CacheFigures, bar_width: int) -> Content:
    rate = figures.hit_rate
    if rate is None:
        return Content.assemble(("hit rate ", MUTED), ("unknown", "bold"))
    colour = "$success" if rate >= WARM else "$warning"
    return Content.assemble(bar(rate, bar_width, colour), (f"{figures.hit:>7}", "bold"), (" hit", MUTED))


def _labelled(label: str, value: str, style: str = "") -> Content:
    return Content.assemble((f"{label} ", MUTED), (value, style)) if value else Content()


class CacheReadout(Widget):
    figures = reactive(CacheFigures(), layout=True)

    def get_content_height(self, container: object, viewport: object, width: int) -> int:
        return self._content(width).get_height(self.styles.get_rules(), width) if width > 0 else 0

    def render(self) -> Content:
        return self._content(self.size.width)

    def _content(self, width: int) -> Content:
        figures = self.figures
        if not figures.requests:
            return Content.styled("Cache hits and what each turn costs show here from the first request.", MUTED)
        saved = _labelled("saved", figures.saved, "$text-success")
        turns = max(width - len("per turn  ") - saved.cell_length, 1)
        rows = [
            _hit_gauge(figures, max(width - len(" 100.0% hit"), 1)),
            spread(_labelled("turn", figures.turn, "bold"), _labelled("session", figures.session, "bold"), width),
            Content.styled(figures.split, MUTED),
            spread(_labelled("per turn", sparkline(figures.per_turn[-turns:]), "$primary"), saved, width),
            spread(_labelled("context", figures.context), _labelled("cached", figures.cached), width),
            *(spread(Content.styled(one_line(name), MUTED), Content(use), width) for name, use in figures.models),
            Content.styled(one_line(figures.miss), "$text-warning"),
        ]
        return Content("\n").join(row for row in rows if row)


class CachePane(VerticalScroll):
    BORDER_TITLE = "Cache"

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self.readout = CacheReadout()

    def compose(self) -> ComposeResult:
        yield self.readout

    def show(self, figures: CacheFigures) -> None:
        self.readout.figures = figures
        self.border_subtitle = figures.band


class Gauge(Widget):
    figures = reactive(CacheFigures())
    pending = reactive(0)

    def render(self) -> Content:
        figures = self.figures
        parts = [Content.styled("no requests yet", MUTED)]
        if figures.requests:
            amounts = _labelled("turn", figures.turn), _labelled("session", figures.session)
            parts = [_hit_gauge(figures, SMALL_BAR), *amounts]
        pending = Content.styled(f"{self.pending} at restart" if self.pending else "", "$text-accent")
        return spread(Content.styled(" · ", MUTED).join(parts), pending, self.size.width)
