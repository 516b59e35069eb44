"""Dates and times, however they are spelt."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from dateutil import parser

from rumorsift_core.errors import InputError

EPOCH, SPREADSHEET_1970 = date(1970, 1, 1), 25_569
# Other numbers of these lengths are dates with no separators, such as 202301051030.
SECONDS_PER_UNIX_UNIT = {
    r"1?\d{9}(\.\d+)?": 1,
    r"([6-9]|1\d)\d{11}(\.0)?": 1e-3,
    r"\d{15,16}": 1e-6,
    r"\d{18,19}": 1e-9,
}
ISO = r"\d{4}(-\d\d(-\d\d([T ]\d\d(:\d\d(:\d\d(\.\d+)?)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?)?)?|\d{8}(T\d{4}(\d\d)?Z?)?"
CLOCK = re.compile(
    r"(?:(?<=\d)T|(?<![\d:./-]))(?P<hour>\d{1,2})"
    r"(?:(?::|h|(?<=\s\d\d)\.(?=\d\d(?:\.\d\d)?$)|(?<=, \d)\.)(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"|(?= ?[AaPp]\.? ?[Mm]\b))"
    r"(?: ?(?P<half>[AaPp])\.? ?[Mm]\b\.?)?"
    r" ?(?P<zone>[A-Z][a-z]+/[\w/]+|[A-Z]{1,5}\b|utc|gmt|z\b)? ?(?P<offset>[+-]\d{1,2}(?::?\d\d)?\b)?(?: ?\(.*\))?"
)
NUMERIC_DATE = re.compile(
    r"(?:[A-Za-z]+day,? |(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? )?"
    r"(\d{1,4})([-/. 年])\s?(\d{1,2})[-/. 月]\s?(\d{1,4})(?:[日.]| ?[\u0433\u0440]\.)?"
)
NAMED_MONTH = re.compile(r"(\d\d)[-/. ]?([A-Za-z]{3,9})[-/. ]?(\d\d)")
MONTH_NAMES, BY_NAME = parser.parserinfo(), "name"
# Hours east of Greenwich. Where places share a name, it is that of the United States, Britain or India.
_ZONES = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT COT", -4: "EDT AST",
    -3: "ADT BRT ART", 0: "Z UT UTC GMT WET", 1: "CET BST WEST WAT MEZ", 2: "CEST EET SAST CAT MESZ",
    3: "EEST MSK EAT IDT TRT", 5: "PKT", 5.5: "IST", 7: "WIB ICT", 8: "SGT HKT PHT AWST", 9: "JST KST", 9.5: "ACST",
    10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
ZONES = {name: hours for hours, names in _ZONES.items() for name in names.split()}
ORDERS = DAY_FIRST, MONTH_FIRST, YEAR_FIRST = "dmy", "mdy", "ymd"
DEFAULTS = datetime(2000, 1, 1), datetime(2004, 3, 1)
REMEDY = "write it as 2015-01-07 11:06:08"
Numbers = tuple[str, str, str, str]
"""A date's three numbers as they are written, and its separator, or ``BY_NAME`` if its month is a word."""


class TimeError(InputError):
    """A post's time cannot be read."""

    def __init__(self, post: object, fault: str) -> None:
        super().__init__(post, fault)
        self.post, self.fault = post, fault

    def __str__(self) -> str:
        return f"Post {self.post} {self.fault}"


def _from_unix(unit: float, texts: pd.Series) -> pd.Series:
    return texts.astype(float) * unit


def _from_spreadsheet(texts: pd.Series) -> pd.Series:
    return ((texts.str.replace(",", ".").astype(float) - SPREADSHEET_1970) * 86_400).round()


def _from_iso(texts: pd.Series) -> pd.Series:
    marked = texts.str.replace(r"^(\d{8})(\d{4}|\d{6})(Z?)$", r"\1T\2\3", regex=True)
    stamps = pd.to_datetime(marked, format="ISO8601", utc=True, errors="coerce")
    return (stamps - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds()


PLAIN_TIMES: dict[str, Callable[[pd.Series], pd.Series]] = {
    **{pattern: partial(_from_unix, unit) for pattern, unit in SECONDS_PER_UNIX_UNIT.items()},
    r"[2-6]\d{4}([.,]\d+)?": _from_spreadsheet,
    rf"(?:{ISO}|\d{{12}}(\d\d)?Z?)": _from_iso,
}
"""The spellings that a whole column is read in at once, the surest first."""


def parse_times(written: pd.Series, orders: tuple[str, ...] | None = None) -> pd.Series:
    """Return seconds since 1970 for strings indexed by post id, or raise ``TimeError``."""
    seconds, fault = read_times(written, orders)
    if fault:
        raise fault
    if seconds.isna().any():
        raise TimeError(seconds.index[seconds.isna()][0], "has no time")
    return seconds


def read_times(written: pd.Series, orders: tuple[str, ...] | None = None) -> tuple[pd.Series, TimeError | None]:
    """Return seconds since 1970, with none for a time that is empty or unclear, and the fault of the first unclear one.

    A time with no zone counts as UTC. ``orders`` are those of the whole column, where this is only part of it.
    """
    texts = written.reset_index(drop=True).astype("str").str.strip()
    values = np.full(len(texts), math.nan)
    for pattern, read in PLAIN_TIMES.items():
        if (rows := np.isnan(values) & texts.str.fullmatch(pattern).to_numpy(bool)).any():
            values[rows] = read(texts[rows])
            if not np.isnan(values).any():  # the page asks for one time at each key press
                return pd.Series(values, written.index), None
    seconds = pd.Series(values, texts.index)

    others = texts[seconds.isna() & texts.ne("")]
    distinct = others.unique().tolist()
    orders = settle_order(distinct) if orders is None else orders
    readings, faults = {}, {}
    for text in distinct:
        try:
            readings[text] = _seconds(text, orders)
        except ValueError as error:
            faults[text] = f"has the time {text[:60]!r}, {error}: {REMEDY}"
    seconds = seconds.fillna(others.map(readings).astype(float)).set_axis(written.index)
    unclear = others[others.isin(faults)]
    return seconds, TimeError(written.index[unclear.index[0]], faults[unclear.iloc[0]]) if faults else None


def settle_order(written: Iterable[str]) -> tuple[str, ...]:
    """Return the orders of day, month and year that a whole column leaves possible."""
    found = {numbers for text in written if (numbers := _numbers(_parts(text)[0])) and len(numbers[0]) < 4}
    dates = {order: {own: day for own in found if (day := _date(own, order))} for order in ORDERS}
    readable = {own for days in dates.values() for own in days}
    orders = [order for order in ORDERS if len(dates[order]) == len(readable)]
    if not (orders and readable):  # with rows that contradict each other, only a row itself can tell
        return ORDERS
    separators = {own[3] for own in readable}
    if DAY_FIRST in orders and separators == {"."}:
        orders = [order for order in orders if order != MONTH_FIRST]
    if YEAR_FIRST in orders and (others := orders[:-1]):
        # Two digits could be a day or a year. Of the two, the year changes far more slowly.
        spans = {order: (max(dates[order].values()) - min(dates[order].values())).days for order in orders}
        starts = {order: min(dates[order].values()).year for order in orders}
        year_last = min(spans[order] for order in others)
        is_usual = "-" not in separators and starts[others[0]] >= 2010
        if 3 * spans[YEAR_FIRST] < year_last and starts[YEAR_FIRST] > 2003:
            return tuple(orders) if is_usual else (YEAR_FIRST,)
        if 3 * year_last < spans[YEAR_FIRST] or is_usual:
            return tuple(others)
    return tuple(orders)


def as_iso(seconds: pd.Series) -> pd.Series:
    """Return times in ISO 8601, and an empty string for each that is missing."""
    stamps = seconds.to_numpy(float).round(3) // 1
    texts = pd.Series(stamps.astype("datetime64[s]").astype(str), seconds.index, dtype="str")
    return (texts + "+00:00").mask(seconds.isna(), "")


def _seconds(text: str, orders: tuple[str, ...]) -> float:
    written, clock = _parts(text)
    day = _day(written, orders)
    seconds: float = (day - EPOCH).days * 86_400
    if not clock:
        return seconds
    hour, minute, second = (
        int(clock["hour"]),
        int(clock["minute"] or 0),
        float((clock["second"] or "0").replace(",", ".")),
    )
    if clock["half"] and hour <= 12:
        hour = hour % 12 + 12 * (clock["half"] in "Pp")
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError("which is no time of day")
    since_midnight = 3600 * hour + 60 * minute + second
    return seconds + since_midnight - _offset(clock["zone"], clock["offset"], day, since_midnight)


def _parts(text: str) -> tuple[str, re.Match[str] | None]:
    """Return the date as it is written, and the time of day."""
    text = " ".join(unicodedata.normalize("NFKC", text[:100]).replace("\u200e", "").replace("\u200f", "").split())
    clock = CLOCK.search(text)
    rest = f"{text[: clock.start()]} {text[clock.end() :]}" if clock else text
    return rest.strip(" ,-·[]").removesuffix(" at").rstrip(" ,"), clock


@lru_cache(maxsize=2**14)
def _numbers(written: str) -> Numbers | None:
    if (named := NAMED_MONTH.fullmatch(written)) and (month := MONTH_NAMES.month(named[2])):
        return named[1], str(month), named[3], BY_NAME
    found = NUMERIC_DATE.fullmatch(written)
    return (found[1], found[3], found[4], found[2]) if found else None


def _date(numbers: Numbers, order: str) -> date | None:
    order = DAY_FIRST if numbers[3] == BY_NAME and order == MONTH_FIRST else order
    year, month, day = (numbers[order.index(letter)] for letter in "ymd")
    century = 0 if len(year) == 4 else 1900 if year >= "69" else 2000
    with suppress(ValueError):
        return date(century + int(year), int(month), int(day)) if len(year) in (2, 4) and len(day) < 3 else None
    return None


@lru_cache(maxsize=2**14)
def _day(written: str, orders: tuple[str, ...]) -> date:
    if numbers := _numbers(written):
        days = {day for order in ([YEAR_FIRST] if len(numbers[0]) == 4 else orders) if (day := _date(numbers, order))}
        if len(days) == 1:
            return days.pop()
        parts = "the day or the month" if len({day.year for day in days}) == 1 else "the day or the year"
        raise ValueError(f"where {parts} may come first" if days else "which is no date")
    if not written or written.lower() in ("now", "today", "yesterday"):
        raise ValueError("but no date")
    try:
        # What it lacks comes from the default, so two defaults show that.
        one, other = (parser.parse(written, default=default, ignoretz=True) for default in DEFAULTS)
    except (ValueError, ArithmeticError) as error:
        raise ValueError("which cannot be read") from error
    if one.year != other.year:
        raise ValueError("which has no year")
    if one.month != other.month or one.hour or one.minute or not re.search(r"[A-Za-z]{3}|^\d{4}\D", written):
        raise ValueError("which cannot be read")
    return one.date()


def _offset(zone: str | None, offset: str | None, day: date, since_midnight: float) -> float:
    if offset:
        digits = offset[1:].replace(":", "")
        hours, minutes = (digits, "0") if len(digits) < 3 else (digits[:-2], digits[-2:])
        return int(f"{offset[0]}1") * (3600 * int(hours) + 60 * int(minutes))
    if not zone or zone.upper() in ZONES:
        return 3600 * ZONES[(zone or "UTC").upper()]
    try:
        moment = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)) + timedelta(seconds=since_midnight)
    except (KeyError, ValueError, OSError, OverflowError) as error:
        raise ValueError("whose zone is not known") from error
    return (moment.utcoffset() or timedelta()).total_seconds()
