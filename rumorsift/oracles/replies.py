"""The answers that come back from other programs."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from rumorsift.oracles.batches import CONTROL
from rumorsift_core.duplicates import wording_key, wording_stem
from rumorsift_core.errors import InputError
from rumorsift_core.tables.escaping import EXACT_ID, EXACT_ID_PREFIX, is_download, unescaped
from rumorsift_core.tables.formats import files_in, open_file
from rumorsift_core.tables.json_files import SUFFIXES as JSON
from rumorsift_core.tables.json_files import json_records
from rumorsift_core.tables.roles import usual_places
from rumorsift_core.tables.sheet import Request, Sheet, as_text, in_words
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
        name = path.name
        if file.path is not path:
            name = f"{path.name}/{file.path.name}"
        if file.suffix in JSON:
            yield from _replies_in_json(file, name)
        else:
            yield from _replies_in_table(file, name)


def _replies_in_json(file: File, name: str) -> Iterator[Reply]:
    file.require_holdable()
    for number, record in json_records(file):
        place = f"{name}, {in_words(number)}"
        try:
            data = record
            if isinstance(record.get("data"), dict):
                data = record["data"]
            ref = _whole_ref(as_text(data.get("ref")), as_text(data.get("text")))
            id_ = as_text(data.get("item_id", data.get("id")))
            labels = _labels(record)
        except (KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{place} is not an export of Label Studio or of a current doccano") from error
        for label in labels:
            yield Reply(name, place, ref, id_, as_text(label).strip())


def _replies_in_table(file: File, name: str) -> Iterator[Reply]:
    sheet = open_file(file, Request([CONTROL], ["ref", "item_id"]))
    label_place = sheet.place(CONTROL)
    if label_place is None:
        raise sheet.lacks(CONTROL)
    id_place = _id_place(sheet)
    ref_place = sheet.place("ref")
    text_place = next(iter(usual_places(sheet.header, "text")), None)
    shows_answers = is_download(sheet.header)
    for line, cells in sheet.rows:
        text = _cell(cells, text_place)
        id_ = _cell(cells, id_place)
        label = _cell(cells, label_place)
        if shows_answers:
            id_ = id_.removeprefix(EXACT_ID_PREFIX)
        if shows_answers and text and label:  # a download has no ref, and its table may have had no ids
            ref = wording_key(text)
        else:
            ref = _whole_ref(_cell(cells, ref_place), text)
        yield Reply(name, f"{name}, {in_words(line)}", ref, id_, label, shows_answers)


def _id_place(sheet: Sheet) -> int | None:
    for name in (EXACT_ID, "item_id", "id"):  # a labelling app puts an id of its own under "id"
        place = sheet.place(name)
        if place is not None:
            return place
    return None


def _cell(cells: list[Any], place: int | None) -> str:
    if place is None:
        return ""
    return unescaped(as_text(cells[place])).strip()


def _whole_ref(ref: str, text: str) -> str:
    """A ``ref`` may lack its suffix, which the text beside it then gives."""
    if not ref:
        return ""
    wording = wording_key(text)
    if wording_stem(wording) == ref:
        return wording
    return ref


def _labels(record: Mapping[str, Any]) -> list[Any]:
    annotations = record.get("annotations", record.get("completions"))
    if annotations is None:
        label = record.get(CONTROL)
        if isinstance(label, dict):
            label = label["choices"]
        if isinstance(label, list):
            return label
        return [label]

    labels = []
    for annotation in annotations or ():
        if annotation.get("was_cancelled") or annotation.get("skipped"):
            labels.append(SKIP)
        elif "result" in annotation or "label" in annotation:  # an old doccano's has only a label's number
            labels += _choices(annotation["result"] or ())
    return labels


def _choices(results: Iterable[Mapping[str, Any]]) -> list[Any]:
    of_any_control = [result for result in results if result.get("type") == "choices"]
    of_our_control = [result for result in of_any_control if result.get("from_name") == CONTROL]
    choices = []
    # A project with a setup of its own has another name for the control, and its classes then decide.
    for result in of_our_control or of_any_control:
        choices += result["value"]["choices"]
    return choices
