"""What holds for the upgrade of every released run folder."""

import os
import re
import shutil
import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from rumorsift import Detector, InputError
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger, recorded_identity
from rumorsift_core.run.run import Run
from rumorsift_core.run.schema import FORMAT
from tests.support import ROOT, SIGKILL, asked, contents, start_process, unpack_released

FROZEN = sorted(path.name.removesuffix(".tar.xz") for path in ROOT.glob("tests/released/format-*.tar.xz"))
ARCHIVES = [name for name in FROZEN if int(name.split("-")[1]) < FORMAT.version]
TEXTS = ["The dam has burst, says a neighbour", "Trains run as usual"]


def folders_of(name):
    unpack_released(name)
    return sorted(ledger.parent for ledger in Path().rglob("labels.sqlite"))


def files_of(folder):
    return {path.relative_to(folder): content for path, content in contents(folder).items() if path.name != ".lock"}


def tables_of(folder):
    with closing(sqlite3.connect(folder / "labels.sqlite")) as ledger:
        definitions = ledger.execute("SELECT sql FROM sqlite_master WHERE sql NOT NULL").fetchall()
    return sorted(re.sub(r'[\s"]', "", definition) for [definition] in definitions)


def upgrade(folder):
    Run(RunFolder(folder)).close()


def upgrade_until_killed(folder, moves):
    """Die just before moving one more file into its place than that."""
    replace = Path.replace
    calls = count()

    def replace_or_die(draft, path):
        if next(calls) == moves:
            os.kill(os.getpid(), SIGKILL)
        return replace(draft, path)

    Path.replace = replace_or_die
    upgrade(folder)


@pytest.mark.parametrize("name", ARCHIVES)
def test_reading_changes_nothing_and_sees_what_an_upgrade_gives(name):
    upgrade(Path("new"))
    for folder in set(folders_of(name)) - {Path("new")}:
        files = files_of(folder)
        entries = asked(folder)
        identity = recorded_identity(RunFolder(folder))
        with reading_ledger(RunFolder(folder)) as ledger:
            answers = dict(ledger.answers.standing())
            has_model = ledger.model and not ledger.model.one_class
            vectors = None
            if ledger.vector_width:
                vectors = np.eye(len(TEXTS), ledger.vector_width)
        if has_model:
            predictions = Detector.load(folder).predict(TEXTS, vectors=vectors)
        assert files_of(folder) == files

        upgrade(folder)
        assert tables_of(folder) == tables_of(Path("new"))
        assert asked(folder).equals(entries)
        with reading_ledger(RunFolder(folder)) as ledger:
            assert ledger.path.parent == folder
            assert ledger.answers.standing() == answers
            assert ledger.identity == identity
        if has_model:
            assert Detector.load(folder).predict(TEXTS, vectors=vectors).equals(predictions)


@pytest.mark.slow
@pytest.mark.parametrize("name", ARCHIVES)
def test_a_folder_that_is_killed_at_any_step_of_its_upgrade_ends_as_an_unbroken_one(name):
    original = folders_of(name)[0].absolute()
    unbroken = Path(shutil.copytree(original, "unbroken"))
    upgrade(unbroken)
    for moves in count():
        folder = Path(shutil.copytree(original, f"killed-{moves}")).absolute()
        child = start_process(upgrade_until_killed, folder, moves)
        child.join()
        if child.exitcode == 0:
            break
        assert child.exitcode == -SIGKILL
        assert (folder / "labels.sqlite").read_bytes() == (original / "labels.sqlite").read_bytes()
        upgrade(folder)
        assert files_of(folder) == files_of(unbroken)
    assert moves > 0


def test_a_damaged_ledger_is_refused_and_left_as_it_is():
    [folder] = folders_of("format-7-team")
    ledger = folder / "labels.sqlite"
    content = bytearray(ledger.read_bytes())
    content[len(content) // 2 :] = bytes(len(content) // 2)
    ledger.write_bytes(content)
    files = files_of(folder)
    with pytest.raises((InputError, OSError), match=r"labels\.sqlite"):
        upgrade(folder)
    assert files_of(folder) == files
