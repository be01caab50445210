"""Dates in any usual spelling, as months in UTC."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil import parser

from datamodules.errors import InputError, check_choice
from datamodules.tables.numbers import MISSING

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# A time of day in UTC or in no zone, which cannot change the month.
PLAIN_TIME = r"(?i)[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AP]M)?\s*(Z|UTC|GMT|[+-]00:?(00)?)?$"
_THREE_NUMBERS = re.compile(r"(\d{1,4})[./-] ?(\d{1,2})[./-] ?(\d{1,4})(?!\d)\.?(.*)")
_EXCEL_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)


def months_of(spellings: Sequence[str], where: str, order: str | None) -> list[str]:
    """ "YYYY-MM" for each, or "" for a missing one. Without `order`, the dates must leave no doubt of it."""
    check_choice("data.date_order", order, [None, *ORDERS] if order is None else ORDERS)
    varies = [text for text in spellings if (found := _THREE_NUMBERS.fullmatch(text)) and len(found[1]) < 4]
    readings = {own: [_month(text, own) for text in varies] for own in ([order] if order else ORDERS)}
    possible = {own: months for own, months in readings.items() if None not in months}
    if len(distinct := {tuple(months): own for own, months in reversed(possible.items())}) > 1:
        doubted = next(text for text, *months in zip(varies, *distinct, strict=True) if len(set(months)) > 1)
        choices = ", or ".join(f"{own} for {ORDERS[own]}" for own in possible)
        raise InputError(
            f"{where}: {doubted!r} can be read in several ways, and no other date tells which. "
            f"Set data.date_order or --date-order to {choices}."
        )
    chosen = min(readings, key=lambda own: readings[own].count(None))
    known = dict(zip(varies, readings[chosen], strict=True))
    months = []
    for text in spellings:
        if (month := known[text] if text in known else _month(text, "ymd")) is None:
            hint = f", or not with the {ORDERS[chosen]} like the others" if text in known else ""
            raise InputError(f"{where} must hold dates such as 2019-08-29, and {text[:60]!r} is none{hint}.")
        months.append(month)
    return months


def _month(text: str, order: str) -> str | None:
    if text.lower() in (*MISSING, "nat"):
        return ""
    try:
        time = _time(text, order)
        time -= time.utcoffset() or timedelta()
    except (ValueError, OverflowError):
        return None
    return f"{time.year:04}-{time.month:02}" if time.year > 1899 else None


def _time(text: str, order: str) -> datetime:
    if re.fullmatch(r"(\d{5}|\d{9,10}|\d{12,13})([.,]\d*)?", text):  # Excel's days, Unix seconds or milliseconds.
        count = float(text.replace(",", "."))
        return (
            _EXCEL_EPOCH + timedelta(count)
            if count < 1e5
            else _UNIX_EPOCH + timedelta(0, count / 1000 ** (count > 1e10))
        )
    if found := re.fullmatch(r"(\d{4})[./-]?(\d\d?)|(\d\d?)[./-](\d{4})", text):
        return datetime(int(found[1] or found[4]), int(found[2] or found[3]), 1)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := _THREE_NUMBERS.fullmatch(text):
        year, month, day = (found[1 + order.index(part)] for part in "ymd")
        date = datetime.strptime(f"{year}-{month}-{day}", "%Y-%m-%d" if len(year) > 2 else "%y-%m-%d")
        return _worded(f"{date:%Y-%m-%d} {found[4]}") if found[4] else date
    if found := re.fullmatch(r"([A-Za-z]{3})-(\d\d)", text):  # A month, as Excel shows one.
        return datetime.strptime(text, "%b-%y")
    return _worded(text)


def _worded(text: str) -> datetime:
    """dateutil fills in what is missing, so a date must come out the same from two defaults."""
    with warnings.catch_warnings(action="ignore"):
        one, other = (parser.parse(text, default=datetime(2000 + n, n, 1)) for n in (1, 2))
    if one != other:
        raise ValueError("It has no year or no month")
    return one
