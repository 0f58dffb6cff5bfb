"""Words for a setting whose value is not allowed."""

import re
from typing import Any, cast

from msgspec import Struct, ValidationError, inspect


def explain(error: ValidationError, schema: type[Struct]) -> str:
    """Name the key and what it allows. The value is left out, since it may be a secret in the wrong place."""
    reason, key = _reason_and_key(str(error))
    shown = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", key).replace("[...]", ".*")
    if missing := re.match(r"Object missing required field `(.+)`", reason):
        return f"{shown} needs `{missing[1]}`.".lstrip()
    if not reason.startswith(("Expected", "Invalid", "Number", "Integer")):
        return f"{shown}: {reason}."
    expected = inspect.type_info(schema)
    for step in re.findall(r"\w+|\[.*?\]", key):
        expected = _inside(expected, step)
    return f"{shown or 'it'} must be {_describe(expected)}."


def _reason_and_key(message: str) -> tuple[str, str]:
    """msgspec ends its message with the place, as in "... - at `$.agent.temperature`", unless that is the top."""
    reason, marker, place = message.rpartition(" - at `$")
    return (reason, place.rstrip("`").removeprefix(".")) if marker else (message, "")


def _inside(outer: inspect.Type, step: str) -> inspect.Type:
    match outer:
        case inspect.UnionType(types=(first, *_)):
            return _inside(first, step)
        case inspect.StructType(fields=fields):
            return next(field.type for field in fields if field.name == step)
        case inspect.VarTupleType(item_type=inner) | inspect.DictType(value_type=inner):
            return inner
        case _:
            return outer


def _describe(expected: inspect.Type) -> str:
    match expected:
        case inspect.Metadata():
            return cast("Any", expected).extra_json_schema["description"]
        case inspect.UnionType(types=types):
            return ", or ".join(_describe(one) for one in types if not isinstance(one, inspect.NoneType))
        case inspect.LiteralType(values=values):
            return "one of " + ", ".join(f'"{value}"' for value in values if value)
        case inspect.IntType() | inspect.FloatType():
            limits = {"above": expected.gt, "at least": expected.ge, "at most": expected.le}
            bounds = " and ".join(f"{word} {limit:,.0f}" for word, limit in limits.items() if limit is not None)
            return f"{'a whole number' if isinstance(expected, inspect.IntType) else 'a number'}, {bounds}"
        case inspect.VarTupleType(item_type=inspect.StructType()):
            return "a list of tables, each headed with [[double brackets]]"
        case inspect.VarTupleType():
            return 'a list of texts, such as ["a", "b"]'
        case inspect.BoolType():
            return "true or false"
        case inspect.DecimalType():
            return "a number, 0 or more"
        case inspect.StrType():
            return "text in quotes"
        case _:
            return "a table"
