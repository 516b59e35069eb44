"""Pages. Everything is inline, so a page works offline and can be mailed."""

import base64
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from datamodules.storage import replacing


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
    pages.filters["file_name"] = lambda text: "-".join(re.findall(r"\w+", text.lower()))[:120]
    return pages
