"""Dates and times, however they are spelt."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from dateutil import parser

from rumorsift_core.errors import InputError

EPOCH = date(1970, 1, 1)
SPREADSHEET_1970 = 25_569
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
MONTH_NAMES = parser.parserinfo()
BY_NAME = "name"
# Hours east of Greenwich. Where places share a name, it is that of the United States, Britain or India.
_ZONES = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "CST MDT", -5: "EST CDT COT", -4: "EDT AST",
    -3: "ADT BRT ART", 0: "Z UT UTC GMT WET", 1: "CET BST WEST WAT MEZ", 2: "CEST EET SAST CAT MESZ",
    3: "EEST MSK EAT IDT TRT", 5: "PKT", 5.5: "IST", 7: "WIB ICT", 8: "SGT HKT PHT AWST", 9: "JST KST", 9.5: "ACST",
    10: "AEST", 10.5: "ACDT", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
ZONES = {name: hours for hours, names in _ZONES.items() for name in names.split()}
DAY_FIRST = "dmy"
MONTH_FIRST = "mdy"
YEAR_FIRST = "ymd"
ORDERS = (DAY_FIRST, MONTH_FIRST, YEAR_FIRST)
REMEDY = "write it as 2015-01-07 11:06:08"


class Numbers(NamedTuple):
    """A date's three numbers as they are written, and its separator, or ``BY_NAME`` if its month is a word."""

    first: str
    second: str
    third: str
    separator: str


class TimeError(InputError):
    """A post's time cannot be read."""

    def __init__(self, post: object, fault: str) -> None:
        super().__init__(post, fault)
        self.post = post
        self.fault = fault

    def __str__(self) -> str:
        return f"Post {self.post} {self.fault}"


def _from_unix(unit: float, texts: pd.Series) -> pd.Series:
    return texts.astype(float) * unit


def _from_spreadsheet(texts: pd.Series) -> pd.Series:
    days = texts.str.replace(",", ".").astype(float) - SPREADSHEET_1970
    return (days * 86_400).round()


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
        rows = np.isnan(values) & texts.str.fullmatch(pattern).to_numpy(bool)
        if rows.any():
            values[rows] = read(texts[rows])
            if not np.isnan(values).any():  # the page asks for one time at each key press
                return pd.Series(values, written.index), None
    seconds = pd.Series(values, texts.index)

    others = texts[seconds.isna() & texts.ne("")]
    distinct = others.unique().tolist()
    if orders is None:
        orders = settle_order(distinct)
    readings = {}
    faults = {}
    for text in distinct:
        try:
            readings[text] = _seconds(text, orders)
        except ValueError as error:
            faults[text] = f"has the time {text[:60]!r}, {error}: {REMEDY}"
    seconds = seconds.fillna(others.map(readings).astype(float)).set_axis(written.index)
    if not faults:
        return seconds, None
    first_unclear = others.index[others.isin(faults)][0]
    return seconds, TimeError(written.index[first_unclear], faults[others[first_unclear]])


def settle_order(written: Iterable[str]) -> tuple[str, ...]:
    """Return the orders of day, month and year that a whole column leaves possible."""
    ambiguous = set()
    for text in written:
        written_date, _ = _date_and_clock(text)
        numbers = _numbers(written_date)
        if numbers and len(numbers.first) < 4:
            ambiguous.add(numbers)

    dates: dict[str, list[date]] = {order: [] for order in ORDERS}
    readable = set()
    for numbers in ambiguous:
        for order in ORDERS:
            day = _date(numbers, order)
            if day:
                dates[order].append(day)
                readable.add(numbers)
    orders = [order for order in ORDERS if len(dates[order]) == len(readable)]
    if not orders or not readable:  # with rows that contradict each other, only a row itself can tell
        return ORDERS

    separators = {numbers.separator for numbers in readable}
    if DAY_FIRST in orders and separators == {"."}:
        orders = [order for order in orders if order != MONTH_FIRST]
    if YEAR_FIRST in orders and len(orders) > 1:
        return _settle_year(orders, dates, separators)
    return tuple(orders)


def _settle_year(orders: list[str], dates: dict[str, list[date]], separators: set[str]) -> tuple[str, ...]:
    """Narrow the orders where two digits could be a day or a year. Of the two, the year changes far more slowly."""
    year_last_orders = [order for order in orders if order != YEAR_FIRST]
    spans = {order: (max(dates[order]) - min(dates[order])).days for order in orders}
    year_first_span = spans[YEAR_FIRST]
    year_last_span = min(spans[order] for order in year_last_orders)
    is_year_last_usual = "-" not in separators and min(dates[year_last_orders[0]]).year >= 2010
    if 3 * year_first_span < year_last_span and min(dates[YEAR_FIRST]).year > 2003:
        if is_year_last_usual:
            return tuple(orders)
        return (YEAR_FIRST,)
    if 3 * year_last_span < year_first_span or is_year_last_usual:
        return tuple(year_last_orders)
    return tuple(orders)


def as_iso(seconds: pd.Series) -> pd.Series:
    """Return times in ISO 8601, and an empty string for each that is missing."""
    stamps = seconds.to_numpy(float).round(3) // 1
    texts = pd.Series(stamps.astype("datetime64[s]").astype(str), seconds.index, dtype="str")
    return (texts + "+00:00").mask(seconds.isna(), "")


def _seconds(text: str, orders: tuple[str, ...]) -> float:
    written_date, clock = _date_and_clock(text)
    day = _day(written_date, orders)
    midnight = (day - EPOCH).days * 86_400
    if not clock:
        return midnight
    since_midnight = _since_midnight(clock)
    return midnight + since_midnight - _offset(clock["zone"], clock["offset"], day, since_midnight)


def _since_midnight(clock: re.Match[str]) -> float:
    hour = int(clock["hour"])
    minute = int(clock["minute"] or 0)
    second = float((clock["second"] or "0").replace(",", "."))
    if clock["half"] and hour <= 12:
        hour %= 12
        if clock["half"] in "Pp":
            hour += 12
    if hour > 24 or minute > 59 or second >= 61:
        raise ValueError("which is no time of day")
    return 3600 * hour + 60 * minute + second


def _date_and_clock(text: str) -> tuple[str, re.Match[str] | None]:
    """Return the date as it is written, and the time of day."""
    text = unicodedata.normalize("NFKC", text[:100]).replace("\u200e", "").replace("\u200f", "")
    text = " ".join(text.split())
    clock = CLOCK.search(text)
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}"
    return text.strip(" ,-·[]").removesuffix(" at").rstrip(" ,"), clock


@lru_cache(maxsize=2**14)
def _numbers(written: str) -> Numbers | None:
    named = NAMED_MONTH.fullmatch(written)
    if named:
        month = MONTH_NAMES.month(named[2])
        if month:
            return Numbers(named[1], str(month), named[3], BY_NAME)
    numeric = NUMERIC_DATE.fullmatch(written)
    if not numeric:
        return None
    first, separator, second, third = numeric.groups()
    return Numbers(first, second, third, separator)


def _date(numbers: Numbers, order: str) -> date | None:
    """Return the date that the numbers make in an order, if they make one."""
    if numbers.separator == BY_NAME and order == MONTH_FIRST:
        order = DAY_FIRST
    year = numbers[order.index("y")]
    month = numbers[order.index("m")]
    day = numbers[order.index("d")]
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        return date(_full_year(year), int(month), int(day))
    except ValueError:
        return None


def _full_year(year: str) -> int:
    if len(year) == 4:
        return int(year)
    if year >= "69":
        return 1900 + int(year)
    return 2000 + int(year)


@lru_cache(maxsize=2**14)
def _day(written: str, orders: tuple[str, ...]) -> date:
    numbers = _numbers(written)
    if numbers:
        return _day_in_numbers(numbers, orders)
    return _day_in_words(written)


def _day_in_numbers(numbers: Numbers, orders: tuple[str, ...]) -> date:
    if len(numbers.first) == 4:
        orders = (YEAR_FIRST,)
    readings = [_date(numbers, order) for order in orders]
    days = {day for day in readings if day}
    if not days:
        raise ValueError("which is no date")
    if len({day.year for day in days}) > 1:
        raise ValueError("where the day or the year may come first")
    if len(days) > 1:
        raise ValueError("where the day or the month may come first")
    return days.pop()


def _day_in_words(written: str) -> date:
    if not written or written.lower() in ("now", "today", "yesterday"):
        raise ValueError("but no date")
    try:
        # What it lacks comes from the default, so two defaults show that.
        moment = parser.parse(written, default=datetime(2000, 1, 1), ignoretz=True)
        control = parser.parse(written, default=datetime(2004, 3, 1), ignoretz=True)
    except (ValueError, ArithmeticError) as error:
        raise ValueError("which cannot be read") from error
    if moment.year != control.year:
        raise ValueError("which has no year")
    has_word_or_leading_year = re.search(r"[A-Za-z]{3}|^\d{4}\D", written)
    if moment.month != control.month or moment.hour or moment.minute or not has_word_or_leading_year:
        raise ValueError("which cannot be read")
    return moment.date()


def _offset(zone: str | None, offset: str | None, day: date, since_midnight: float) -> float:
    """Return how many seconds a clock is ahead of UTC."""
    if offset:
        return _written_offset(offset)
    if not zone:
        return 0
    if zone.upper() in ZONES:
        return 3600 * ZONES[zone.upper()]
    try:
        moment = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(zone)) + timedelta(seconds=since_midnight)
    except (KeyError, ValueError, OSError, OverflowError) as error:
        raise ValueError("whose zone is not known") from error
    return (moment.utcoffset() or timedelta()).total_seconds()


def _written_offset(offset: str) -> int:
    digits = offset[1:].replace(":", "")
    if len(digits) < 3:  # only hours
        digits += "00"
    seconds = 3600 * int(digits[:-2]) + 60 * int(digits[-2:])
    if offset.startswith("-"):
        return -seconds
    return seconds
