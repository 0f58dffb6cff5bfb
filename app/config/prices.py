"""What a model charges, and when."""

from datetime import datetime
from decimal import Decimal

from msgspec import Struct


class Rates(Struct, frozen=True):
    """Prices for a million tokens."""

    hit: Decimal
    miss: Decimal
    output: Decimal
    currency: str  # an ISO code, such as USD or CNY
    band: str = ""  # "peak" or "off-peak", where the price depends on the hour


class Tariff(Struct, frozen=True):
    standard: Rates
    dated: str = ""  # when a preset's prices were read; empty for the person's own

    def rates_at(self, moment: datetime) -> Rates:
        return self.standard
