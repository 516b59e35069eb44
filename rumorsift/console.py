"""What a person sees in the terminal."""

import io
import logging
import math
import os
import re
import sys
import traceback
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TextIO

from rumorsift_core.figures import LABELLING, PRINTED

CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
"""The characters that a terminal obeys, and those that break a line or turn it round."""
QUIET_ENVIRONMENT = {
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "DATASETS_VERBOSITY": "error",
    "HF_HUB_VERBOSITY": "error",
    "TRANSFORMERS_VERBOSITY": "error",
    "TORCH_CPP_LOG_LEVEL": "ERROR",
}
_format_warning = warnings.formatwarning


def printable(text: str) -> str:
    """Return one line in which each control character is written out, as JSON would write it."""
    return CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def printable_lines(text: str) -> str:
    """Return the same as ``printable``, but keep the line feeds, and lay tabs out as spaces."""
    return "\n".join(printable(line.expandtabs()) for line in text.split("\n"))


class _PrintableRecord(logging.LogRecord):
    def getMessage(self) -> str:  # noqa: N802
        return printable_lines(super().getMessage())


def _printable_warning(*arguments: Any, **options: Any) -> str:
    return printable_lines(_format_warning(*arguments, **options))


def prepare() -> None:
    """Set up the output, and turn off the libraries' chatter. It must come before they are imported."""
    for name, value in QUIET_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            _allow_any_letter(stream)
    warnings.filterwarnings("ignore", module=r"(pytorch_lightning|lightning_\w+|torch|torchmetrics|jsonargparse)\b")
    # Any of these may quote a user's text.
    logging.setLogRecordFactory(_PrintableRecord)
    warnings.formatwarning = _printable_warning
    sys.excepthook = lambda _kind, error, _traceback: report_crash(error)
    for package in ("datamodules", "rumorsift", "rumorsift_core"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.handlers = [logging.StreamHandler(sys.stderr)]
        logger.propagate = False


def _allow_any_letter(stream: io.TextIOWrapper) -> None:
    if stream.isatty():
        stream.reconfigure(errors="backslashreplace")
    else:  # Windows would use a code page that lacks most letters
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def quieten_libraries() -> None:
    """Raise the log levels that these libraries set for themselves on import."""
    for name in ("pytorch_lightning", "lightning_fabric", "pooch"):
        logging.getLogger(name).setLevel(logging.ERROR)
    logging.getLogger("pytorch_lightning.profilers").setLevel(logging.INFO)  # speaks only when asked for


def say(message: str) -> None:
    """Print one line, as text, without breaking a progress bar."""
    from tqdm import tqdm

    tqdm.write(printable(message))
    sys.stdout.flush()


say_once = cache(say)
"""For notes that a process comes to again and again."""


def say_aside(message: str) -> None:
    """Print one line, as text, to standard error."""
    print(printable(message), file=sys.stderr)


def report_crash(error: BaseException) -> None:
    """Print the traceback of an error that nothing expected."""
    print(printable_lines("".join(traceback.format_exception(error))), end="", file=sys.stderr)


def report_error(error: Exception) -> None:
    """Print an error as one line, even where the output itself is on the disk that is full."""
    _write_or_close(sys.stdout, "")
    _write_or_close(sys.stderr, f"error: {one_line(error)}\n")


def _write_or_close(stream: TextIO, text: str) -> None:
    try:
        print(text, end="", file=stream, flush=True)
    except OSError:
        with suppress(OSError):
            stream.close()  # or Python would try again as it exits, and change the status


def one_line(error: object) -> str:
    """Return a message with no line breaks or control characters."""
    text = "".join(character if character.isprintable() else " " for character in str(error))
    return " ".join(text.split())


def as_metrics(row: Mapping[str, object]) -> dict[str, float]:
    """Return a round's figures as a logger takes them."""
    metrics: dict[str, float] = {}
    for name, value in row.items():
        if not isinstance(value, int | float):
            continue
        if name == "labels":
            metrics[name] = value
        elif name in LABELLING:
            metrics[f"spent/{name}"] = value
        else:
            metrics[f"round/{name}"] = value
    return metrics


def table_header() -> str:
    """Return the heading for ``table_row``."""
    return " ".join(name.rjust(9) for name in PRINTED)


def table_row(row: Mapping[str, float]) -> str:
    """Return a round's figures as one line. An unknown one, NaN, is a dash."""
    cells = []
    for name, form in PRINTED.items():
        if math.isnan(row[name]):
            cells.append("-")
        else:
            cells.append(format(row[name], form))
    return " ".join(cell.rjust(9) for cell in cells)
