"""Finding lines in a text of any size without splitting it."""

_STRIDE = 16_384


def count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


def skip_lines(text: str, count: int) -> int:
    """Return the position just after `count` lines, or the text's end if it has fewer."""
    position = 0
    while position < len(text) and (passed := text.count("\n", position, position + _STRIDE)) < count:
        position, count = position + _STRIDE, count - passed
    for _ in range(count):
        position = text.find("\n", position) + 1
        if not position:
            return len(text)
    return position


def line_end(text: str, start: int) -> int:
    """Return where the line that holds `start` ends, before its `\\n` if it has one."""
    found = text.find("\n", start)
    return found if found >= 0 else len(text)
