"""No command replaces a run's input, or a file that the user did not name and rumorsift did not write."""

from pathlib import Path

import pytest

from tests.support import table_rows, write_rows


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def refused(lightning):
    """Run a command that must say one line and change nothing, and return the line."""

    def run(*arguments):
        before = contents()
        [line] = lightning(*arguments, status=2).err.splitlines()
        assert contents() == before
        return line

    return run


@pytest.mark.parametrize("name", ["run/scores.csv", "link.csv"])
def test_fit_refuses_an_input_that_it_would_replace(lightning, refused, quick, name):
    write_rows(Path("posts.csv"), [row | {"label": row["label"] * (n < 30)} for n, row in enumerate(table_rows(60))])
    lightning("fit", *quick("table", "--data.path", "posts.csv"))
    Path("link.csv").symlink_to("run/scores.csv")
    assert "replace its own input" in refused("fit", *quick("table", "--data.path", name))
