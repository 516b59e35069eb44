"""``lightning predict``."""

import argparse
import json
import sqlite3
import sys
from codecs import BOM_UTF8, BOM_UTF16_LE
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from pytorch_lightning import Trainer
from pytorch_lightning.utilities.exceptions import MisconfigurationException
from tqdm.auto import tqdm

import lightning_modules.cross_domain  # noqa: F401 - a saved model can name only a class that is imported
from datamodules.corpora.table import open_posts, with_short_texts
from datamodules.errors import InputError, require
from datamodules.labels import find_class
from datamodules.storage import replacing
from datamodules.tables import Sheet
from datamodules.tables.formats import encoding_notes
from datamodules.tables.sheet import Row
from datamodules.tables.times import parse_times
from datamodules.tables.workbooks import SUFFIXES as WORKBOOKS
from rumorsift import console
from rumorsift.cluster import ranks
from rumorsift.detector import CHUNK, Detector
from rumorsift.store.folder import DERIVED
from rumorsift.store.ledger import LEDGER
from rumorsift.store.spreadsheet import with_columns, write_csv

FORMATS = (".csv", ".tsv", ".jsonl")
CHUNK_CHARACTERS = 2**24


def predict(arguments: list[str]) -> None:
    """Score a file of posts. The output has its columns and rows, then predicted and p_<class>."""
    options = _parse(arguments)
    trainer = _trainer(options)
    task = (detector := Detector.load(options.run_dir, trainer.strategy.root_device)).model.task
    positive = find_class(options.positive, task.classes) if options.positive else task.positive
    require(
        positive or not (options.sort or options.positive),
        f"Say which of {', '.join(task.classes)} is misinformation, as --data.positive",
    )
    text = _column(options, "text")
    time = _column(options, "time") if detector.model.uses_time else None

    def reopen() -> Sheet:
        return open_posts(options.input, [text, *([time] if time else [])], options.sheet, whole=False)

    header, counts = with_columns(reopen().header, detector.columns), Counter[str | None]()
    ranks.join(trainer)

    def counted() -> Iterator[list[Any]]:
        scored = _scored(detector, reopen, text, time)
        for row in tqdm(scored, desc="Scoring", unit="post", leave=False, disable=ranks.rank() > 0 or None):
            counts[row[-len(detector.columns)]] += 1
            yield row

    if ranks.rank():
        sum(1 for _ in counted())
        return
    rows = _sorted(counted(), header.index(f"p_{positive}")) if options.sort else counted()
    _write(options.output, header, rows, for_excel=_is_from_excel(Path(options.input).expanduser()))
    for note in encoding_notes(options.input):
        console.say(note)
    if empty := counts.pop(None, 0):
        console.say(f"{empty:,} rows have no text, and so no score.")
    shares = "".join(f", {count:,} {name}" for name, count in counts.most_common(5))
    console.say(f"Scored {counts.total():,} posts{shares}: {options.output}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="lightning predict", description=predict.__doc__, allow_abbrev=False)
    parser.add_argument("--run_dir", type=Path, required=True, help="a run's folder, or a copy of its model folder")
    parser.add_argument("--input", required=True, help="a table of posts, in any format that fit reads")
    parser.add_argument("--output", type=Path, required=True, help=f"a file ending in {', '.join(FORMATS)}")
    parser.add_argument("--sort", action="store_true", help="put the likeliest misinformation first")
    parser.add_argument("--data.text", dest="text", help="the column of texts, if it is not called text")
    parser.add_argument("--data.time", dest="time", help="the column of times, for a model that reads them")
    parser.add_argument("--data.sheet", dest="sheet", help="the workbook's sheet or the data set's split")
    parser.add_argument("--data.positive", dest="positive", help="the class to sort by, if the model does not know")
    parser.add_argument("--import", dest="modules", action="append", default=[], help="a module that the model needs")
    for name, default in (("accelerator", "auto"), ("devices", "1"), ("num_nodes", "1")):
        parser.add_argument(f"--trainer.{name}", dest=name, default=default, help="as in fit")
    options = parser.parse_args(arguments)
    output = options.output = options.output.expanduser()
    require(output.suffix.lower() in FORMATS, f"--output must end in {', '.join(FORMATS)}, unlike {output}")
    source = Path(options.input).expanduser()
    require(not (output.exists() and source.exists() and output.samefile(source)), "--output would replace --input")
    require(not (output.name in DERIVED and output.with_name(LEDGER).exists()), f"{output} belongs to its run")
    sys.path.append(str(Path.cwd()))
    for module in options.modules:
        try:
            import_module(module)
        except ImportError as error:
            raise InputError(f"--import: {error}") from error
    return options


def _trainer(options: argparse.Namespace) -> Trainer:
    """Return a Trainer that only chooses the devices and starts the other processes."""
    console.quieten_libraries()
    try:
        devices, nodes = yaml.safe_load(options.devices), int(options.num_nodes)
        return Trainer(accelerator=options.accelerator, devices=devices, num_nodes=nodes, barebones=True)
    except (ValueError, TypeError, MisconfigurationException, yaml.YAMLError) as error:
        raise InputError(f"trainer: {error}") from error


def _column(options: argparse.Namespace, role: str) -> str:
    """Return a column's name: the one given, or else the one that the run was told if this file has it too."""
    if given := getattr(options, role):
        return given
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError, InputError):
        if told := yaml.safe_load((options.run_dir / "config.yaml").read_bytes())["data"]["init_args"][role]:
            open_posts(options.input, [told], options.sheet, whole=False)
            return told
    return role


def _chunks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    chunk, characters = list[Row](), 0
    for row in rows:
        chunk.append(row)
        characters += sum(map(len, row[1]))
        if len(chunk) == CHUNK * ranks.size() or characters > CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    yield chunk


def _scored(detector: Detector, reopen: Callable[[], Sheet], text: str, time: str | None) -> Iterator[list[Any]]:
    """Yield each row with its scores. Every rank reads the whole file, and scores its own part of each chunk."""
    sheet = reopen()
    text_at, time_at = sheet.place(text) or 0, sheet.place(time or text) or 0

    def posts(chunk: list[Row]) -> dict[int, list[str]]:
        return {line: cells for line, cells in chunk if cells[text_at].strip()}

    def times(chunk: list[Row]) -> pd.Series:
        return pd.Series(
            {f"at line {line}": cells[time_at].strip() for line, cells in posts(chunk).items()}, dtype="str"
        )

    # One chunk whose dates are clear settles, for all the others, whether the day comes first.
    clear = times([])
    for chunk in _chunks(reopen().rows) if time else ():
        with suppress(InputError):
            if len(written := times(chunk)) and len(parse_times(written)):
                clear = written.rename("{} ".format)
                break

    def own_scores(chunk: list[Row]) -> dict[int, list[Any]]:
        own = chunk[ranks.rank() :: ranks.size()]
        texts = [cells[text_at].strip() for cells in posts(own).values()]
        seconds = parse_times(pd.concat([times(own), clear])).tolist()[: len(texts)] if time and texts else None
        return dict(zip(posts(own), detector.score(texts, seconds).to_numpy(object).tolist(), strict=True))

    for chunk in _chunks(with_short_texts(sheet, text_at)):
        scores = {line: row for part in ranks.on_each(partial(own_scores, chunk)) for line, row in part.items()}
        yield from ([*cells, *scores.get(line, [None] * len(detector.columns))] for line, cells in chunk)


def _sorted(rows: Iterable[list[Any]], place: int) -> Iterator[list[Any]]:
    """Sort by one column, highest first, on disk: SQLite spills a nameless database to a temporary file."""
    with closing(sqlite3.connect("")) as database:
        try:
            database.execute("CREATE TABLE scored (score REAL, cells TEXT)")
            database.executemany("INSERT INTO scored VALUES (?, ?)", ((row[place], json.dumps(row)) for row in rows))
            for [cells] in database.execute("SELECT cells FROM scored ORDER BY score DESC, rowid"):
                yield json.loads(cells)
        except sqlite3.OperationalError as error:
            raise InputError(f"The rows could not be sorted: {error}") from error


def _is_from_excel(path: Path) -> bool:
    """Return whether a file is a workbook or has a byte-order mark. Other programs are better off without one."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in WORKBOOKS or file.read(3).startswith((BOM_UTF8, BOM_UTF16_LE))


def _write(path: Path, header: list[str], rows: Iterable[list[Any]], for_excel: bool) -> None:
    if path.suffix.lower() != ".jsonl":
        write_csv(path, header, rows, for_people=for_excel)
        return
    require(len(set(header)) == len(header), "Two columns have the same name, which JSON cannot hold: write CSV")
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(dict(zip(header, row, strict=True)), ensure_ascii=False) + "\n" for row in rows)
