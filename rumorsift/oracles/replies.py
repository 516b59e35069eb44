"""The answers that come back from other programs."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rumorsift.oracles.batches import CONTROL
from rumorsift_core.duplicates import wording_key, wording_stem
from rumorsift_core.errors import InputError
from rumorsift_core.tables.escaping import EXACT_ID, EXACT_ID_PREFIX, is_download, unescaped
from rumorsift_core.tables.formats import files_in, open_file
from rumorsift_core.tables.json_files import SUFFIXES as JSON
from rumorsift_core.tables.json_files import json_records
from rumorsift_core.tables.limits import require_within
from rumorsift_core.tables.roles import usual_places
from rumorsift_core.tables.sheet import Request, as_text, in_words
from rumorsift_core.tables.text import File

SKIP = "skip"


class Reply(NamedTuple):
    """One answer as it was written.

    ``ref`` names the post where a spreadsheet has spoilt its ``id``. A file ``shows_answers`` if it is a download,
    which has everybody's.
    """

    file: str
    place: str
    ref: str
    id: str
    label: str
    shows_answers: bool = False


def read_replies(path: Path) -> Iterator[Reply]:
    """Yield the answers in a table, in Label Studio's JSON or JSON_MIN, in doccano's JSON Lines, or in a zip."""
    for file in files_in(path, Request()):
        name = path.name if file.path is path else f"{path.name}/{file.path.name}"
        yield from (_replies_in_json if file.suffix in JSON else _replies_in_table)(file, name)


def _replies_in_json(file: File, name: str) -> Iterator[Reply]:
    require_within(file, lines=file.line_count)
    for number, record in json_records(file):
        place = f"{name}, {in_words(number)}"
        try:
            data = record["data"] if isinstance(record.get("data"), dict) else record
            ref = _whole_ref(as_text(data.get("ref")), as_text(data.get("text")))
            id_, labels = as_text(data.get("item_id", data.get("id"))), list(_labels(record))
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{place} is not an export of Label Studio or of a current doccano") from error
        yield from (Reply(name, place, ref, id_, as_text(label).strip()) for label in labels)


def _replies_in_table(file: File, name: str) -> Iterator[Reply]:
    sheet = open_file(file, Request([CONTROL], ["ref", "item_id"]))
    if (label_at := sheet.place(CONTROL)) is None:
        raise sheet.lacks(CONTROL)
    # A labelling app puts an id of its own under "id".
    id_at = next((at for own in (EXACT_ID, "item_id", "id") if (at := sheet.place(own)) is not None), None)
    places = [sheet.place("ref"), next(iter(usual_places(sheet.header, "text")), None), id_at, label_at]
    goes_by_text = is_download(sheet.header)  # it has no ref, and its table may have had no ids
    for line, cells in sheet.rows:
        ref, text, id_, label = ("" if at is None else unescaped(as_text(cells[at])).strip() for at in places)
        ref = wording_key(text) if goes_by_text and text and label else _whole_ref(ref, text)
        id_ = id_.removeprefix(EXACT_ID_PREFIX) if goes_by_text else id_
        yield Reply(name, f"{name}, {in_words(line)}", ref, id_, label, goes_by_text)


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
