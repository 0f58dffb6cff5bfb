"""Search the whole log, and fetch what compaction or a size limit took out of the context."""

from ..errors import ExplainedError
from .entries import AnyEntry, Compaction, Note, Ran, Replied, Returned, Said
from .log import SessionLog

MOST_MATCHES = 12
EXCERPT = 160
PAGE = 40_000


def fetch(log: SessionLog, ref: int, query: str) -> str:
    """Return an entry, or a page of a long one that starts near `query`, or at line `query` if that is a number."""
    entry = log.find(ref)
    title, text = _content(entry) if entry else ("", "")
    if not text:
        raise ExplainedError(f"There is no entry #{ref}. Search with `query`.")
    if len(text) <= PAGE:
        return f"#{ref} {title}\n{text}"
    lines = text.split("\n")
    if query.isdecimal():
        first = max(0, int(query) - 1)
    else:
        first = max(0, next((n for n, line in enumerate(lines) if query.lower() in line.lower()), 0) - 10)
    page = "\n".join(lines[first:])[:PAGE]
    last = first + page.count("\n") + 1
    return f"#{ref} {title}, lines {first + 1}-{last} of {len(lines)}; `query` takes words or a line number\n{page}"


def search(log: SessionLog, query: str, withheld: frozenset[int]) -> str:
    """Entries with the whole phrase come first, then those with most of its words; the newest among equals."""
    phrase = query.lower().strip()
    words = set(phrase.split())
    matches: list[tuple[int, int, str]] = []
    for entry in log.entries:
        if entry.id in withheld or (isinstance(entry, Returned) and entry.tool == "recall"):
            continue
        title, text = _content(entry)
        whole = f"{title}\n{text}"
        lowered = whole.lower()
        if found := [word for word in words if word in lowered]:
            has_phrase = phrase in lowered
            at = lowered.find(phrase if has_phrase else max(found, key=len))
            excerpt = whole[max(len(title), at - EXCERPT // 2) : max(len(title), at) + EXCERPT]
            matches.append((len(found) + has_phrase, entry.id, f"{title[:EXCERPT]}: {excerpt}"))
    if not matches:
        return "Nothing matches. Try fewer or other words."
    best = sorted(matches, reverse=True)[:MOST_MATCHES]
    listing = "\n".join(f"#{entry_id} {' '.join(line.split())}" for _, entry_id, line in best)
    return f"{len(best)} of {len(matches)} matches; fetch one with `ref`.\n{listing}"


def _content(entry: AnyEntry) -> tuple[str, str]:
    match entry:
        case Said():
            return "the person", "\n".join([entry.text, *(result.text for _, result in entry.attachments)])
        case Replied(reply=reply):
            calls = [f"{call.name} {call.arguments}" for call in reply.calls if call.name != "recall"]
            return "you", "\n".join([reply.text, *calls]).strip()
        case Returned(result=result):
            return f"{entry.tool} {entry.label}", f"{result.uncut or result.text}\n{result.diff}".rstrip()
        case Ran():
            return f"the person ran {entry.command}", entry.result.uncut or entry.result.text
        case Note():
            return "note", entry.text
        case Compaction():
            return "hand-off note", entry.hand_off
        case _:
            return "", ""
