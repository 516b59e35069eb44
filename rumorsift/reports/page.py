"""Pages. Everything is inline, so a page works offline and can be mailed."""

import base64
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from rumorsift.store.identity import short_hash
from rumorsift_core.storage import replacing

LONGEST_FILE_NAME = 120


def write_page(path: Path, template: str, named: bool = False, **values: Any) -> None:
    """Fill a template, escaping every value, and write it by ``replacing``."""
    with replacing(path, named) as draft:
        draft.write_text(_templates().get_template(template).render(values), encoding="utf-8")


@cache
def _templates() -> jinja2.Environment:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("rumorsift.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.filters["number"] = lambda value, form: "unknown" if pd.isna(value) else format(value, form)
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode()
    pages.filters["file_name"] = _file_name
    return pages


def _file_name(title: str) -> str:
    name = "-".join(re.findall(r"\w+", title.lower()))
    if len(name) <= LONGEST_FILE_NAME:
        return name
    return f"{name[:LONGEST_FILE_NAME]}-{short_hash(title)}"  # long titles may differ only at their ends
