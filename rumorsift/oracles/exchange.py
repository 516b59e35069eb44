"""Batches of posts for other programs, and the answers that come back."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from xml.sax.saxutils import quoteattr

from datamodules.duplicates import wording_key, wording_stem
from datamodules.errors import InputError
from datamodules.storage import replacing
from datamodules.tables import open_sheet
from datamodules.tables.escaping import unescaped
from datamodules.tables.formats import JSON, suffix_of
from datamodules.tables.records import as_text, json_records
from rumorsift.console import say
from rumorsift.store.spreadsheet import write_csv

SKIP = "skip"
CONTROL = "label"
SETUP = f"""<View>
  <Text name="text" value="$text"/>
  <Choices name="{CONTROL}" toName="text" choice="single">
{{}}  </Choices>
</View>
"""
OUR_SETUP = re.compile(r"""(    <Choice value=("[^"]*"|'[^']*')/>\n)*""".join(map(re.escape, SETUP.split("{}"))))


class Reply(NamedTuple):
    """One answer as it was written. ``ref`` names the post where a spreadsheet has spoilt its ``id``."""

    file: str
    place: str
    ref: str
    id: str
    label: str


def write_sheet(path: Path, texts: Mapping[str, str]) -> None:
    """Write posts with an empty column to fill in."""
    rows = ([wording_key(text), id_, text, ""] for id_, text in texts.items())
    write_csv(path, ["ref", "id", "text", "label"], rows, for_people=True)


def write_tasks(path: Path, texts: Mapping[str, str], classes: Sequence[str]) -> None:
    """Write Label Studio tasks, and the labelling setup beside them. No guess is shown: it would sway the answer."""
    _write_setup(path, classes)  # first, since a batch that exists is never written again
    tasks = [{"data": {"text": text, "item_id": id_, "ref": wording_key(text)}} for id_, text in texts.items()]
    with replacing(path) as draft:
        draft.write_text(json.dumps(tasks, ensure_ascii=False, indent=1), encoding="utf-8")


def _write_setup(batch: Path, classes: Sequence[str]) -> None:
    path = batch.with_name("label-studio.xml")
    if path.exists() and not OUR_SETUP.fullmatch(path.read_text(encoding="utf-8", errors="replace")):
        say(f"Kept your {path}. If it does not suit these tasks, use {batch.with_suffix('.xml')} as the setup.")
        path = batch.with_suffix(".xml")
    with replacing(path) as draft:
        choices = "".join(f"    <Choice value={quoteattr(name)}/>\n" for name in classes)
        draft.write_text(SETUP.format(choices), encoding="utf-8")


def read_replies(path: Path) -> Iterator[Reply]:
    """Yield the answers in a table, in Label Studio's JSON or JSON_MIN, or in doccano's JSON Lines."""
    if suffix_of(path) in JSON:
        for number, record in json_records(path):
            place = f"{path.name}, record {number}"
            try:
                data = record["data"] if isinstance(record.get("data"), dict) else record
                names = (
                    _whole_ref(as_text(data.get("ref")), as_text(data.get("text"))),
                    as_text(data.get("item_id", data.get("id"))),
                )
                labels = list(_labels(record))
            except (KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{place} is not an export of Label Studio or of a current doccano") from error
            yield from (Reply(path.name, place, *names, as_text(label).strip()) for label in labels)
        return
    sheet = open_sheet(path, [CONTROL])
    item = sheet.place("item_id")  # a labelling app puts an id of its own under "id"
    places = [
        sheet.place("ref"),
        sheet.place("text"),
        sheet.place("id") if item is None else item,
        sheet.place(CONTROL),
    ]
    for line, cells in sheet.rows:
        ref, text, *values = ("" if place is None else unescaped(cells[place]).strip() for place in places)
        yield Reply(path.name, f"{path.name}, line {line}", _whole_ref(ref, text), *values)


def _whole_ref(ref: str, text: str) -> str:
    """Complete the ``ref`` of a batch of format 2, which has only the stem."""
    return key if ref and wording_stem(key := wording_key(text)) == ref else ref


def _labels(record: Mapping[str, Any]) -> Iterator[Any]:
    if (annotations := record.get("annotations", record.get("completions"))) is None:
        label = record.get(CONTROL)
        label = label["choices"] if isinstance(label, dict) else label
        yield from label if isinstance(label, list) else [label]
    for annotation in annotations or ():
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            yield SKIP
        elif "result" in annotation or "label" in annotation:  # an old doccano's has only a label's number
            choices = [result for result in annotation["result"] or () if result.get("type") == "choices"]
            # A project with a setup of its own has another name for the control, and its classes then decide.
            ours = [result for result in choices if result.get("from_name") == CONTROL]
            yield from (choice for result in ours or choices for choice in result["value"]["choices"])
