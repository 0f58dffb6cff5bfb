"""`/cost`: where the money went, turn by turn, and what fills the context now."""

from collections.abc import Mapping

from textual.content import Content

from ....widgets.cache import bar
from ....widgets.cells import MUTED, one_line
from ....widgets.document import Line, join_sections, styled_line, text_lines
from ...engine.history import History
from ...engine.ledger import Ledger, Totals
from ...engine.report import (
    cost_line,
    explain_miss,
    format_cost,
    format_money,
    format_rate,
    format_saving,
    format_tokens,
    shares,
)
from ..figures import weight

BAR = 20
TURN_BAR = 10
LABEL = 26
MOST_MISSES = 20


def cost_lines(ledger: Ledger, history: History) -> list[Line]:
    session, window = ledger.session, history.model.context_window
    misses = [miss for miss in map(explain_miss, session.charges) if miss]
    context = f"In the context now: {format_tokens(history.tokens)}" + f" of {format_tokens(window)}" * bool(window)
    models = [f"{name}: {cost_line(totals)}" for name, totals in ledger.models.items()]
    return join_sections(
        ("", _summary(session)),
        ("Where it went", _parts(session)),
        ("By turn", _turns(ledger.turns) if session.requests else []),
        ("By model", text_lines("\n".join(models)) if len(models) > 1 else []),
        ("Latest misses", text_lines("\n".join(misses[-MOST_MISSES:]))),
        (context, _contents(history.contents())),
        ("", text_lines(_remarks(session, history), MUTED)),
    )


def _summary(session: Totals) -> list[Line]:
    if not session.requests:
        return text_lines("Nothing has been billed yet.")
    saving = format_saving(session)
    saved = (f"   {saving} saved against no cache" if saving else "", "$text-success")
    return [styled_line(Content.assemble((cost_line(session), "bold"), saved))]


def _parts(session: Totals) -> list[Line]:
    return [
        _bar_line(part, format_money(spend.parts[part], spend.currency), share)  # pyright: ignore[reportArgumentType]
        for spend in session.spends
        for part, share in shares(spend).items()
    ]


def _contents(tokens: Mapping[str, int]) -> list[Line]:
    total = sum(tokens.values())
    return [_bar_line(kind, format_tokens(count), count / total) for kind, count in tokens.items()]


def _bar_line(label: str, amount: str, share: float) -> Line:
    name = Content(one_line(label)).truncate(LABEL, ellipsis=True, pad=True)
    return styled_line(Content.assemble(name, f"{amount:>10}  ", bar(min(max(share, 0), 1), BAR), f"{share:>5.0%}"))


def _turns(turns: list[Totals]) -> list[Line]:
    top = max(map(weight, turns)) or 1
    lines = [Line(f"{'':<{LABEL}}{'cost':>10}  {'':<{TURN_BAR}}{'steps':>6}{'input':>7}{'hit':>8}", MUTED)]
    for number, turn in enumerate(turns, 1):
        label = Content.assemble((f"{number} ", MUTED), one_line(turn.label)).truncate(LABEL, ellipsis=True, pad=True)
        cost = format_cost(turn).removesuffix(" tokens")
        counts = f"{turn.requests:>6}{format_tokens(turn.prompt):>7}{format_rate(turn.hit_rate):>8}"
        lines.append(styled_line(Content.assemble(label, f"{cost:>10}  ", bar(weight(turn) / top, TURN_BAR), counts)))
    return lines


def _remarks(session: Totals, history: History) -> str:
    tariff = history.model.tariff
    remarks = (
        "Rent is what cache hits cost." if session.spends else "No price is known, so amounts are tokens.",
        "~ marks a figure that is partly an estimate." if session.estimated else "",
        f"Prices as of {tariff.dated}." if tariff and tariff.dated else "",
    )
    return " ".join(filter(None, remarks)) if session.requests else ""
