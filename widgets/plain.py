"""Makes text from a model, a tool or a file safe to draw."""

import re

_HIDDEN = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # controls, but not tab and newline
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # direction
    "\xad\u180e\u200b\u2028\u2029\u2060-\u2065\u206a-\u206f\ufeff\ufff9-\ufffb\U000e0000-\U000e007f"  # no width
    "\ud800-\udfff]"  # undecodable bytes
    "|(?<![^\x00-\x7f])[\u200c\u200d]"  # joiners, except in the emoji and scripts that need them
)
_CONTROL_PICTURES = 0x2400


def visible(text: str) -> str:
    """Spell out control, escape and direction characters. Tabs and line ends stay, with CRLF as LF."""
    return _HIDDEN.sub(lambda found: _picture(found[0]) or f"<U+{ord(found[0]):04X}>", text.replace("\r\n", "\n"))


def visible_in_place(text: str) -> str:
    """Like `visible`, with one character for each, so that positions in the text still hold."""
    return _HIDDEN.sub(lambda found: _picture(found[0]) or "\ufffd", text)


def _picture(character: str) -> str:
    if character < " ":
        return chr(_CONTROL_PICTURES + ord(character))
    return "␡" if character == "\x7f" else ""
