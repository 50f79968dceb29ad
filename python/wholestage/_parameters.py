"""Python values as the values of `?` and `:name`."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from itertools import chain
from numbers import Integral

from wholestage._native import Expression

Parameters = Sequence[object] | Mapping[str, object]


def bind(parameters: Parameters) -> list[tuple[str, Expression]]:
    """Each value with its name, which for a `?` is its position."""
    if isinstance(parameters, Mapping):
        return [(name, _expression(value)) for name, value in parameters.items()]
    if isinstance(parameters, str | bytes):
        raise TypeError("The parameters must be a list or a dict, even if there is only one.")
    return [(str(at), _expression(value)) for at, value in enumerate(parameters, start=1)]


def _expression(value: object) -> Expression:
    match value:
        case None | bool() | float() | str() | bytes() | bytearray():
            return Expression.literal(value)
        case Integral():
            whole = int(value)
            return Expression.literal(whole) if -(2**63) <= whole < 2**63 else _decimal(whole)
        case Decimal():
            return _decimal(value)
        case datetime() if value.utcoffset() is None:
            return Expression.literal(value.isoformat()).cast("timestamp_ntz")
        case datetime():
            return Expression.literal(value.astimezone(timezone.utc).isoformat()).cast("timestamp")
        case date():
            return Expression.literal(value.isoformat()).cast("date")
        case timedelta():
            seconds = Decimal(f"{value.seconds}.{value.microseconds:06}")
            return _call("make_dt_interval", value.days, 0, 0, seconds)
        case list() | tuple():
            return _call("array", *value)
        case Mapping():
            return _call("map", *chain.from_iterable(value.items()))
    raise TypeError(f"A {type(value).__name__} cannot be the value of a parameter.")


def _call(function: str, *arguments: object) -> Expression:
    return Expression.call(function, [_expression(argument) for argument in arguments])


def _decimal(number: Decimal | int) -> Expression:
    """Of the narrowest type that holds every digit."""
    _, digits, exponent = Decimal(number).as_tuple()
    if not isinstance(exponent, int):
        raise ValueError(f"A DECIMAL cannot be {number}.")
    scale = max(-exponent, 0)
    precision = max(len(digits) + exponent, 0) + scale
    return Expression.literal(str(number)).cast(f"decimal({precision}, {scale})")
