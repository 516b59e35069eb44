"""Users' text cannot steer the terminal."""

import logging
import re
import sys
import warnings
from pathlib import Path

import pytest

from rumorsift import console
from tests.support import table_rows, write_rows

pytestmark = pytest.mark.usefixtures("no_charts")

CODES = "\x1b[2J\x9b31m\x07\u202e"
SHOWN = r"\u001b[2J\u009b31m\u0007\u202e"


def is_plain(output):
    return not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", output)


def test_a_classs_and_an_events_name_stay_text_in_every_command(lightning, quick):
    rows = [row | {"label": row["label"] + CODES, "domain": f"flood{CODES}"} for row in table_rows(60)]
    path = write_rows(Path(f"posts{CODES}.csv" if sys.platform == "linux" else "posts.csv"), rows)
    options = ["--data.path", path, "--data.target", "flood", "--model.encoder", "null", "--active.budget", 12]
    fit = lightning("fit", *quick("table", *options))
    assert f"flood{SHOWN}" in fit.out and f"fake{SHOWN}" in fit.out
    outcomes = [
        fit,
        lightning("read", path),
        lightning("read", path, "--data.positive", "none", status=2),
        lightning("stories", path, "--model.encoder", "null"),
        lightning("predict", "--run_dir", "run", "--input", path, "--output", f"{path.stem}.tsv"),
        lightning("report", "run"),
    ]
    for outcome in outcomes:
        assert is_plain(outcome.out + outcome.err)


@pytest.mark.quick
@pytest.mark.parametrize("command", ["read a.csv", "init", "report run", "predict --run_dir a --input b --output c"])
def test_a_wrong_argument_stays_text(lightning, capsys, command):
    with pytest.raises(SystemExit):
        lightning(*command.split(), f"--{CODES}")
    assert SHOWN in capsys.readouterr().err


@pytest.mark.quick
def test_a_logged_table_keeps_its_columns(capsys):
    console.prepare()
    logging.getLogger("datamodules.any").warning("fit\t2 s\npredict\t1 s")
    assert capsys.readouterr().err == "fit     2 s\npredict 1 s\n"


@pytest.mark.quick
def test_logs_warnings_and_tracebacks_stay_text(capsys):
    console.prepare()
    console.say(f"one\nline{CODES}")
    logging.getLogger("datamodules.any").warning("The class %s", CODES)
    sys.excepthook(ValueError, ValueError(CODES), None)
    assert capsys.readouterr() == (f"one\\u000aline{SHOWN}\n", f"The class {SHOWN}\nValueError: {SHOWN}\n")
    assert SHOWN in warnings.formatwarning(CODES, UserWarning, "a.py", 1)
