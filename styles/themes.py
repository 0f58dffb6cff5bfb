"""The dark and the light theme."""

from textual.theme import Theme


def _variables(*, muted: str, line: str, primary: str, background: str) -> dict[str, str]:
    return {
        "text-muted": muted,
        "border": primary,
        "border-blurred": line,
        "scrollbar": line,
        "scrollbar-hover": muted,
        "scrollbar-active": primary,
        "scrollbar-background": background,
        "scrollbar-background-hover": background,
        "scrollbar-background-active": background,
    }


DARK = Theme(
    name="dark",
    primary="#6f9df2",
    secondary="#5fb8c2",
    accent="#b896e8",
    success="#5fb784",
    warning="#dba958",
    error="#e5727a",
    foreground="#d9dde6",
    background="#14171e",
    surface="#1b1f29",
    panel="#252b38",
    variables=_variables(muted="#8d96a8", line="#3a4253", primary="#6f9df2", background="#14171e"),
)
LIGHT = Theme(
    name="light",
    dark=False,
    primary="#2f62c9",
    secondary="#19798a",
    accent="#8250c4",
    success="#23874d",
    warning="#b0740c",
    error="#cc3541",
    foreground="#232833",
    background="#fbfaf7",
    surface="#f2f1ec",
    panel="#e6e5df",
    variables=_variables(muted="#636b7a", line="#c3c6cd", primary="#2f62c9", background="#fbfaf7"),
)
THEMES = {theme.name: theme for theme in (DARK, LIGHT)}
