"""Dates in any usual spelling, as months in UTC."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from dateutil import parser

from datamodules.errors import InputError, check_choice
from datamodules.labels.classes import MISSING

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
# A time of day in UTC or in no zone, which cannot change the month.
PLAIN_TIME = r"(?i)[T ,]+\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([AP]M)?\s*(Z|UTC|GMT|[+-]00:?(00)?)?$"
_THREE_NUMBERS = re.compile(r"(\d{1,4})[./-] ?(\d{1,2})[./-] ?(\d{1,4})(?!\d)\.?(.*)")
_COMPACT = re.compile(
    r"((?:19[7-9]|20\d)\d(?:0[1-9]|1[0-2])(?:0[1-9]|[12]\d|3[01]))(?:[01]\d|2[0-3])(?:[0-5]\d)?(?:[.,]0*)?"
)
_EXCEL_EPOCH, _UNIX_EPOCH = datetime(1899, 12, 30), datetime(1970, 1, 1)


def months_of(spellings: Sequence[str], where: str, order: str | None) -> list[str]:
    """Each as "YYYY-MM", or "" for a missing one. Without `order`, the dates must leave no doubt of it."""
    check_choice("data.date_order", order, [None, *ORDERS] if order is None else ORDERS)
    spellings = _with_octobers(_without_hours(spellings, where), where)
    varies = [text for text in spellings if (parts := _THREE_NUMBERS.fullmatch(text)) and len(parts[1]) < 4]
    readings = {way: [_month(text, way) for text in varies] for way in ([order] if order else ORDERS)}
    possible = {way: months for way, months in readings.items() if None not in months}
    if len(distinct := {tuple(months): way for way, months in reversed(possible.items())}) > 1:
        ambiguous = next(text for text, *months in zip(varies, *distinct, strict=True) if len(set(months)) > 1)
        choices = ", or ".join(f"{way} for {ORDERS[way]}" for way in possible)
        raise InputError(
            f"{where}: {ambiguous!r} can be read in several ways, and no other date tells which. "
            f"Set data.date_order or --date-order to {choices}."
        )
    chosen = min(readings, key=lambda way: readings[way].count(None))
    known = dict(zip(varies, readings[chosen], strict=True))
    months = []
    for text in spellings:
        if (month := known[text] if text in known else _month(text, "ymd")) is None:
            hint = f", or not with the {ORDERS[chosen]} like the others" if text in known else ""
            raise InputError(f"{where} must hold dates such as 2019-08-29, and {text[:60]!r} is none{hint}.")
        months.append(month)
    return months


def _without_hours(spellings: Sequence[str], where: str) -> list[str]:
    """2019082912 and 201908291200 are as long as Unix times. They are days and hours if all such cells can be."""
    days = {text: _COMPACT.fullmatch(text) for text in spellings if re.fullmatch(r"(\d{10}|\d{12})([.,]\d*)?", text)}
    if any(days.values()) and not all(days.values()):
        one, other = (next(text for text, day in days.items() if bool(day) == fits) for fits in (True, False))
        raise InputError(
            f"{where}: {one!r} may be a date with its hour or a Unix time, as {other!r} is no such date. "
            "Write dates as 2019-08-29."
        )
    return [day[1] if (day := days.get(text)) else text for text in spellings]


def _with_octobers(spellings: list[str], where: str) -> list[str]:
    """A spreadsheet saves 2019.10 as 2019.1. That is October beside 2019.09, and January beside 2019.9 or 2019.10."""
    months = {text: parts[1] for text in spellings if (parts := re.fullmatch(r"\d{4}[.,](\d\d?)", text))}
    readings = {"10" if month[0] == "0" else "01" for month in months.values() if month not in ("1", "11", "12")}
    if not (ambiguous := [text for text, month in months.items() if month == "1"]):
        return spellings
    if len(readings) != 1:
        raise InputError(
            f"{where}: {ambiguous[0]!r} may be January, or October without its 0. Write months as 2019-10."
        )
    return [f"{text[:4]}-{min(readings)}" if months.get(text) == "1" else text for text in spellings]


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
        if 1e10 < count < 6e11:
            raise ValueError("As milliseconds it is before 1989, so it is more likely a date with a short year")
        if count < 1e5:
            return _EXCEL_EPOCH + timedelta(days=count)
        return _UNIX_EPOCH + timedelta(seconds=count / 1000 if count > 1e10 else count)
    if parts := re.fullmatch(r"(\d{4})[.,/-]?(\d\d?)|(\d\d?)[./-](\d{4})", text):
        return datetime(int(parts[1] or parts[4]), int(parts[2] or parts[3]), 1)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if parts := _THREE_NUMBERS.fullmatch(text):
        year, month, day = (parts[1 + order.index(part)] for part in "ymd")
        date = datetime.strptime(f"{year}-{month}-{day}", "%Y-%m-%d" if len(year) > 2 else "%y-%m-%d")
        return _worded(f"{date:%Y-%m-%d} {parts[4]}") if parts[4] else date
    if re.fullmatch(r"[A-Za-z]{3}-\d\d", text):  # A month, as Excel shows one.
        return datetime.strptime(text, "%b-%y")
    return _worded(text)


def _worded(text: str) -> datetime:
    """dateutil fills in what is missing, so a date must come out the same from two defaults."""
    with warnings.catch_warnings(action="ignore"):
        one, other = (parser.parse(text, default=datetime(2000 + n, n, 1)) for n in (1, 2))
    if one != other:
        raise ValueError("It has no year or no month")
    return one
