"""Dates and times, however they are spelt."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from datamodules.errors import InputError, require

SPREADSHEET_1970 = 25_569
SECONDS_PER_UNIX_UNIT = {r"\d{9,10}(\.\d+)?": 1, r"\d{12,13}": 1e-3}


def parse_times(written: pd.Series) -> pd.Series:
    """Return seconds since 1970 for strings indexed by post id. A time with no zone counts as UTC."""
    ids, written = written.index, written.reset_index(drop=True)
    return _seconds(written, ids).set_axis(ids)


def _seconds(written: pd.Series, ids: pd.Index) -> pd.Series:
    require(written.ne("").all(), f"Post {ids[written.eq('').idxmax()]} has no time")
    for pattern, seconds in SECONDS_PER_UNIX_UNIT.items():
        if written.str.fullmatch(pattern).all():
            return written.astype(float) * seconds
    if written.str.fullmatch(r"[2-6]\d{4}([.,]\d+)?").all():  # a spreadsheet's count of days
        return ((written.str.replace(",", ".").astype(float) - SPREADSHEET_1970) * 86_400).round()

    # Such a time would be read as today's.
    dateless = written.str.fullmatch(r"(?i)[\d:.]*:[\d:.]*\s*([ap]\.?m\.?)?\s*(z|utc|gmt|[+-][\d:]+)?|now|today")
    require(
        not dateless.any(), f"Post {ids[dateless.idxmax()]} has the time {written[dateless.idxmax()]!r}, but no date"
    )

    with warnings.catch_warnings(action="ignore"):
        day_first = [False] if written.str.match(r"\d{4}").all() else [False, True]
        # One format for the whole column lets a single 13/01 settle every 07/01 in it.
        formats = [guess_datetime_format(written.iloc[0], dayfirst=first) for first in day_first]
        readings = [pd.to_datetime(written, format=form, utc=True, errors="coerce") for form in formats if form]
        if not any(reading.notna().all() for reading in readings):
            readings = [
                pd.to_datetime(written, format="mixed", dayfirst=first, utc=True, errors="coerce")
                for first in day_first
            ]
    whole = [reading for reading in readings if reading.notna().all()]
    if not whole:
        post = readings[0].isna().idxmax()
        raise InputError(f"Post {ids[post]} has the time {written[post]!r}: write it as 2015-01-07 11:06:08")
    post = whole[0].ne(whole[-1]).idxmax()
    require(
        whole[0].equals(whole[-1]),
        f"Post {ids[post]} has the time {written[post]!r}, where the day or the month may come first: "
        "write it as 2015-01-07 11:06:08",
    )
    return (whole[0] - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
