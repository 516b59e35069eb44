"""Pages. Everything is inline, so a page works offline and can be mailed."""

import base64
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from rumorsift_core.run.identity import short_hash
from rumorsift_core.storage import replacing

LONGEST_FILE_NAME = 120


def write_page(path: Path, template: str, named: bool = False, **values: Any) -> None:
    """Fill a template, escaping every value, and write it by ``replacing``."""
    with replacing(path, named) as draft:
        page = _templates().get_template(template).render(values)
        draft.write_text(page, encoding="utf-8")


def start_of(path: Path) -> bytes:
    """Return a file's first bytes, by which an earlier report is known."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(512).replace(b"\r\n", b"\n")


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("rumorsift.reports")
    templates = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    templates.filters["number"] = _number
    templates.filters["base64"] = _base64
    templates.filters["file_name"] = _file_name
    return templates


def _number(value: float | None, form: str) -> str:
    if pd.isna(value):
        return "unknown"
    return format(value, form)


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _file_name(title: str) -> str:
    name = "-".join(re.findall(r"\w+", title.lower()))
    if len(name) <= LONGEST_FILE_NAME:
        return name
    return f"{name[:LONGEST_FILE_NAME]}-{short_hash(title)}"  # long titles may differ only at their ends
