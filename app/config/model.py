"""One model at one endpoint, with all that a request to it needs but the key."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from .prices import Rates, Tariff


class Dialect(Struct, frozen=True):
    """How an endpoint's chat completions differ from the common form."""

    efforts: dict[str, dict[str, Any]] = {}  # effort -> the request fields that select it
    max_tokens_field: str = "max_tokens"
    session_field: str = ""  # the request field that keeps a conversation on one cache
    reasoning_field: str = ""  # every assistant message must carry this, even when empty
    extra_fields: dict[str, Any] = {}


class Model(Struct, frozen=True):
    provider: str
    id: str
    url: str  # of chat completions
    models_url: str
    key_variable: str = ""  # empty where no key is needed
    context_window: int = 128_000  # 0 turns compaction off
    max_output_tokens: int = 0  # 0 leaves it to the endpoint
    effort: str = ""  # a key of `dialect.efforts`, or empty
    takes_images: bool = False
    dialect: Dialect = Dialect()
    tariff: Tariff | None = None

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    def rates_at(self, moment: datetime) -> Rates | None:
        return self.tariff.rates_at(moment) if self.tariff else None
