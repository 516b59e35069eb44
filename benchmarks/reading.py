"""The time and memory of ``lightning read`` under a cap of 3 GB: python -m benchmarks.reading (Linux only).

It reads each format at two sizes, and then small files that hold far too much.
"""

import argparse
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import datetime, timedelta
from functools import partial
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING

from benchmarks.markdown_tables import print_row

if TYPE_CHECKING:
    import pandas as pd

ROOT = Path(__file__).parents[1]
CAP_KB = 3_000_000
FORMATS = ("a.csv", "array.json", "telegram.json", "twarc.jsonl", "whatsapp.txt", "a.parquet", "a.xlsx")
FAULTS = ("plain-list.txt", "repeat.ods", "dict.parquet")


def distinct_posts(count: int) -> "pd.DataFrame":
    """Return distinct posts with a label, a time and an author."""
    import pandas as pd  # only the writer's process loads it

    texts = pd.read_csv(ROOT / "datamodules/resources/demo_posts.csv")["text"].tolist()
    times = [datetime(2023, 10, 1) + timedelta(seconds=97 * number) for number in range(count)]
    columns = {
        "id": range(count),
        "text": [f"{texts[number % len(texts)]} {number}" for number in range(count)],
        "label": ["fake", "real"] * (count // 2),
        "date": [time.isoformat() for time in times],
        "author": "ann",
    }
    return pd.DataFrame(columns)


def as_telegram(posts: "pd.DataFrame") -> str:
    """Return the posts as the export of a Telegram channel."""
    messages = posts.to_dict("records")
    for message in messages:
        message["text"] = [{"type": "bold", "text": message["text"]}]
    return json.dumps({"id": 1, "type": "public_channel", "messages": messages}, indent=1)


def as_twarc(posts: "pd.DataFrame") -> str:
    """Return the posts as twarc's pages of a hundred."""
    lines = []
    for start in range(0, len(posts), 100):
        page = posts[start : start + 100].to_dict("records")
        lines.append(json.dumps({"data": page, "includes": {}}) + "\n")
    return "".join(lines)


def as_whatsapp(posts: "pd.DataFrame") -> str:
    """Return the posts as the export of a WhatsApp chat."""
    lines = []
    for post in posts.itertuples():
        time = datetime.fromisoformat(post.date)
        lines.append(f"{time:%d/%m/%y, %H:%M} - {post.author}: {post.text}\n")
    return "".join(lines)


def write_posts(path: Path, count: int) -> None:
    """Write distinct posts in the format that the name gives."""
    posts = distinct_posts(count)
    exporters = {"telegram": as_telegram, "twarc": as_twarc, "whatsapp": as_whatsapp}
    if path.stem in exporters:
        path.write_text(exporters[path.stem](posts), encoding="utf-8")
    elif path.suffix == ".json":
        posts.to_json(path, orient="records")
    elif path.suffix == ".csv":
        posts.to_csv(path, index=False)
    elif path.suffix == ".parquet":
        posts.to_parquet(path, index=False)
    else:
        posts.to_excel(path, index=False)


def write_far_cell(path: Path) -> None:
    """Write an ordinary workbook of 20,000 posts, with one empty cell in its last column."""
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        texts = [f"Post number {number}" for number in range(20_000)]
        sheet.write_column(0, 0, ["text", *texts])
        sheet.write_blank("XFD1", None, book.add_format({"bold": True}))


def write_packed(path: Path, start: bytes, repeated: bytes, end: bytes, millions: int = 10) -> None:
    """Write a gzip of something that is repeated millions of times."""
    million = gzip.compress(repeated * 10**6)
    path.write_bytes(gzip.compress(start) + million * millions + gzip.compress(end))


def cases(folder: Path, rows: int) -> Iterator[tuple[Path, Callable[[Path], None] | None]]:
    """Yield each file, with what writes it unless it is there already."""
    if rows:
        for name, count in product(FORMATS, (rows, 10 * rows)):
            size_folder = folder / str(count)
            size_folder.mkdir(exist_ok=True)
            yield size_folder / name, partial(write_posts, count=count)
    for name in FAULTS:
        yield ROOT / "tests/faults" / name, None
    yield folder / "far-cell.xlsx", write_far_cell

    record = b'{"text": "a"}'
    write_array = partial(write_packed, repeated=record + b",")
    yield folder / "records.jsonl.gz", partial(write_packed, start=b"", repeated=record + b"\n", end=b"")
    yield folder / "records.json.gz", partial(write_array, start=b"[", end=record + b"]")
    yield folder / "wrapped.json.gz", partial(write_array, start=b'{"posts": [', end=record + b"]}")
    yield folder / "rows.csv.gz", partial(write_packed, start=b"id,text\n", repeated=b"1,a\n", end=b"")
    write_blank_lines = partial(write_packed, start=b"text\n", repeated=b"\n", end=b"a\n", millions=1000)
    yield folder / "blank-lines.csv.gz", write_blank_lines


def verdict(output: str, path: Path) -> str:
    """Return the command's count of the posts, which is its second line, or else its refusal."""
    lines = output.replace(f"error: {path} is ", "").splitlines()
    line = lines[0]
    if len(lines) > 1:
        line = lines[1]
    return line.partition(", from")[0]


def measure(path: Path) -> list[object]:
    """Return a row of the table. The time is the processor's, so that other work on the machine does not count."""
    command = ["sh", "-c", f'ulimit -v {CAP_KB}; exec "$0" -m rumorsift read "$1"', sys.executable, str(path)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert child.stdout
    output = child.stdout.read()
    _, _, usage = os.wait4(child.pid, 0)
    kilobytes = path.stat().st_size / 1000
    seconds = usage.ru_utime + usage.ru_stime
    return [path.name, f"{kilobytes:,.0f}", f"{seconds:.1f}", usage.ru_maxrss // 1024, verdict(output, path)]


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller size; 0 leaves the sizes out")
    options = parser.parse_args()
    print_row(["File", "kB", "Seconds", "Peak MB", "Result"])
    print_row(["---", "---:", "---:", "---:", "---"])
    # Written elsewhere, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for path, write in cases(Path(folder), options.rows):
            if write:
                writer.submit(write, path).result()
            print_row(measure(path))


if __name__ == "__main__":
    main()
