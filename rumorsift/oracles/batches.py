"""Batches of posts for people to label in other programs."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.sax.saxutils import quoteattr

from rumorsift.console import say
from rumorsift_core.duplicates import wording_key
from rumorsift_core.run.folder import LABELLING_SETUP
from rumorsift_core.spreadsheet import write_csv
from rumorsift_core.storage import replacing

CONTROL = "label"
SETUP = f"""<View>
  <Text name="text" value="$text"/>
  <Choices name="{CONTROL}" toName="text" choice="single">
{{}}  </Choices>
</View>
"""
ANY_CHOICES = r"""(    <Choice value=("[^"]*"|'[^']*')/>\n)*"""
OUR_SETUP = re.compile(re.escape(SETUP).replace(re.escape("{}"), ANY_CHOICES))


def write_sheet(path: Path, texts: Mapping[str, str]) -> None:
    """Write posts with an empty column to fill in."""
    rows = ([wording_key(text), id_, text, ""] for id_, text in texts.items())
    write_csv(path, ["ref", "id", "text", "label"], rows, for_people=True)


def write_tasks(path: Path, texts: Mapping[str, str]) -> None:
    """Write Label Studio tasks. No guess is shown: it would sway the answer."""
    tasks = [{"data": {"text": text, "item_id": id_, "ref": wording_key(text)}} for id_, text in texts.items()]
    with replacing(path) as draft:
        draft.write_text(json.dumps(tasks, ensure_ascii=False, indent=1), encoding="utf-8")


def write_setup(batch: Path, classes: Sequence[str]) -> None:
    """Write Label Studio's labelling setup beside a batch."""
    path = batch.with_name(LABELLING_SETUP)
    if path.exists() and not OUR_SETUP.fullmatch(path.read_text(encoding="utf-8", errors="replace")):
        say(f"Kept your {path}. If it does not suit these tasks, use {batch.with_suffix('.xml')} as the setup.")
        path = batch.with_suffix(".xml")
    with replacing(path) as draft:
        choices = "".join(f"    <Choice value={quoteattr(name)}/>\n" for name in classes)
        draft.write_text(SETUP.format(choices), encoding="utf-8")
