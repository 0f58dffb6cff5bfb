"""The end of what one server has said about itself."""

MAX_LOG_BYTES = 64_000


class ServerLog:
    def __init__(self) -> None:
        self._bytes = bytearray()

    def write(self, data: bytes) -> None:
        self._bytes += data
        if len(self._bytes) > MAX_LOG_BYTES:
            # Whole lines go, because half of a key could not be recognised and hidden.
            line_end = self._bytes.find(b"\n", len(self._bytes) - MAX_LOG_BYTES)
            del self._bytes[: line_end + 1 if line_end >= 0 else None]

    def note(self, line: str) -> None:
        self.write(f"{line}\n".encode(errors="replace"))

    def text(self) -> str:
        return self._bytes.decode(errors="replace")
