import gzip

import pandas as pd
import pytest

from datamodules.corpora.pheme import read_compact
from rumorsift_core.errors import InputError
from rumorsift_core.tables import limits, read_text
from rumorsift_core.tables.times import parse_times
from tests.support import demo_rows, write_rows

pytestmark = pytest.mark.quick

ROWS = [*demo_rows()[:12], {**demo_rows()[12], "id": "552783238415265792", "text": 'Café; "closed",\nsay – staff'}]


def saved(tmp_path, change=lambda text: text, encoding="utf-8", **dialect):
    path = write_rows(tmp_path / "posts.csv", ROWS, **{"lineterminator": "\n"} | dialect)
    path.write_bytes(change(path.read_text(encoding="utf-8")).encode(encoding))
    return path


@pytest.mark.parametrize(
    "form",
    [
        {"delimiter": ";"},
        {"delimiter": "\t", "encoding": "utf-16"},
        {"encoding": "utf-8-sig"},
        {"change": lambda text: text.replace("\n", "\r\n")},
        {"change": lambda text: "Posts, as exported\n\n" + text + "\n,,,,\n"},
        {"change": lambda text: text.replace("id,event,label,text,created_at", "ID, Event ,LABEL,Text,Created At")},
        {"change": lambda text: text.replace(",non-rumour,", ",Non Rumour ,").replace(",rumour,", ",RUMOUR,")},
        {"change": lambda text: text + text},
        {"change": lambda text: text.replace("harbour-fire", "Harbour fire.", 1)},
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, form):
    clean = read_compact(saved(tmp_path))
    assert clean.loc["552783238415265792", "text"] == 'Café; "closed",\nsay – staff'
    pd.testing.assert_frame_equal(read_compact(saved(tmp_path, **form)), clean)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text.replace("label", "verdict", 1), "no column called label"),
        (lambda text: text.replace("created_at", "Text", 1), "two columns called text"),
        (lambda text: text + "x,fire,maybe,Words,\n", "line 16: the label 'maybe' is not one of"),
        (lambda text: text + "x,fire,rumour,,\n", "line 16: the text '' is empty"),
        (lambda text: text + "x,fire,rumour,Words, and more,today\n", "line 16: 6 fields"),
        (lambda text: text + 'x,fire,rumour,"Words,\n', "line 16: a quotation mark"),
        (lambda text: text + "demo-001,fire,rumour,Other words,\n", "belongs to another post"),
        (lambda text: text.replace("552783238415265792", "5.52783E+17"), "rounded by a spreadsheet"),
        (lambda text: text.partition("\n")[0], "no rows"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_compact(saved(tmp_path, change))


def test_the_size_limit_holds_after_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    (tmp_path / "small.csv.gz").write_bytes(gzip.compress(b"a" * 1001))
    with pytest.raises(InputError, match="over the limit"):
        read_text(tmp_path / "small.csv.gz")


@pytest.mark.parametrize(
    "written",
    [
        ["2015-01-07T11:06:08+00:00", "2015-01-13T11:06:08+00:00"],
        ["2015-01-07 12:06:08+01:00", "2015-01-13 11:06:08"],
        ["Wed Jan 07 11:06:08 +0000 2015", "Tue Jan 13 11:06:08 +0000 2015"],
        ["07/01/2015 11:06:08", "13/01/2015 11:06:08"],
        ["1/7/2015 11:06:08 AM", "1/13/2015 11:06:08 AM"],
        ["42011.462592593", "42017,462592593"],
        ["1420628768", "1421147168"],
        ["1420628768000", "1421147168000000"],
        ["07.01.15 11:06:08", "13.01.15 11:06:08"],
        ["1/7/15, 11:06:08\u202fAM", "1/13/15, 11:06:08 a. m."],
        ["15-01-07 11:06:08", "15-01-13 11:06:08"],
        ["2015-01-07 06:06:08 EST", "2015-01-13 12:06:08 Europe/Berlin"],
        ["Jan 7, 2015 at 1:06:08 PM EET", "13-Jan-15 11:06:08"],
        ["Wed Jan 07 2015 12:06:08 GMT+0100 (Central European Time)", "Tue, 13 Jan 2015 06:06:08 -0500"],
        ["2015年1月7日 11:06:08", "2015/01/13 11:06:08"],
        ["07/01/2015 11.06.08", "13-01-2015T11:06:08Z"],
        ["20150107T110608", "1421147168"],
    ],
)
def test_spellings_of_a_time_agree(written):
    assert parse_times(pd.Series(written)).tolist() == [1420628768, 1421147168]
    assert parse_times(pd.Series(written[::-1])).tolist() == [1421147168, 1420628768]


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (["07/01/2015", "08/01/2015"], "day or the month"),
        (["2015-01-07", "soon"], "'soon'"),
        (["2015-01-07", ""], "no time"),
        (["11:06:08", "06:08.0"], "no date"),
        (["23-11-01", "23-11-01"], "day or the year"),
        (["13/01/2015", "01/14/2015", "02/03/2015"], "'02/03/2015', where the day or the month"),
        (["13/01/2015", "31/02/2015"], "no date"),
        (["231101"], "cannot be read"),
        (["Oct 6", "Oct 8"], "no year"),
        (["2015-01-07 11:06 XYZ"], "zone is not known"),
    ],
)
def test_an_unclear_time_is_refused(written, message):
    with pytest.raises(InputError, match=message):
        parse_times(pd.Series(written))
