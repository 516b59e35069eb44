"""Where a comparison goes, and which files there it may replace."""

from pathlib import Path
from typing import NamedTuple, Self

from datamodules.errors import require
from rumorsift.store.ownership import refuse_a_runs_file

# What every release has written at the start of each file.
SIGNATURES = (
    b"""img-src data:; style-src 'unsafe-inline'">\n<title>Query strategies compared</title>""",
    b"data,strategy,seeds,labels,accuracy,accuracy_low,accuracy_high,",
    b"data,strategy,labels,seeds,accuracy,accuracy_low,accuracy_high,",
)


class Outputs(NamedTuple):
    """A comparison's page, and the two CSV files beside it."""

    page: Path
    summary: Path
    curves: Path

    @classmethod
    def beside(cls, page: Path, option: str, named: bool = False) -> Self:
        """Refuse to replace anything but an earlier comparison, or a page that the user has ``named`` by ``option``."""
        outputs = cls(page, page.with_suffix(".csv"), page.with_name(f"{page.stem}-curves.csv"))
        for path, signature in zip(outputs, SIGNATURES, strict=True):
            refuse_a_runs_file(path, f"give another {option}")
            require(
                (named and path == page) or not path.exists() or signature in _start(path),
                f"The report would replace {path}, which is not an earlier report's: move it, or give another {option}",
            )
        return outputs


def _start(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(512).replace(b"\r\n", b"\n")
