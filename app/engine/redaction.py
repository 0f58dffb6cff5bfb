"""Keep provider keys, and text that no provider accepts, out of the log, the screen and every request."""

from collections.abc import Iterable
from typing import Any, cast

from ..providers.base import KEY_PLACEHOLDER
from ..providers.wire import well_formed


class Redactor:
    def __init__(self, keys: Iterable[str]) -> None:
        # Local servers are given words such as "ollama" for a key. Removing those would only damage text.
        self._keys = [key for key in keys if len(key) >= 16 or (len(key) >= 8 and any(map(str.isdigit, key)))]

    def finds_key(self, data: bytes) -> bool:
        return any(key.encode(errors="replace") in data for key in self._keys)

    def clean(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, KEY_PLACEHOLDER)
        return well_formed(text)

    def clean_all(self, value: Any) -> Any:
        """Clean every string in a structure of built-in types."""
        if isinstance(value, str):
            return self.clean(value)
        if isinstance(value, dict):
            return {self.clean(key): self.clean_all(item) for key, item in cast("dict[str, Any]", value).items()}
        if isinstance(value, list | tuple):
            return [self.clean_all(item) for item in cast("Iterable[Any]", value)]
        return value
