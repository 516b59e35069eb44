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
from pathlib import Path

ROOT = Path(__file__).parents[1]
CAP_KB = 3_000_000


def write_posts(path: Path, count: int) -> None:
    """Write distinct posts with a label, a time and an author, in the format that the name gives."""
    import pandas as pd

    texts = pd.read_csv(ROOT / "datamodules/resources/demo_posts.csv")["text"].tolist()
    times = [datetime(2023, 10, 1) + timedelta(seconds=97 * number) for number in range(count)]
    posts = pd.DataFrame({"id": range(count), "text": [f"{texts[n % len(texts)]} {n}" for n in range(count)]})
    posts = posts.assign(label=["fake", "real"] * (count // 2), date=[time.isoformat() for time in times], author="ann")
    if path.stem == "telegram":
        messages = posts.assign(text=[[{"type": "bold", "text": text}] for text in posts["text"]]).to_dict("records")
        path.write_text(json.dumps({"id": 1, "type": "public_channel", "messages": messages}, indent=1))
    elif path.stem == "twarc":
        pages = (posts[start : start + 100].to_dict("records") for start in range(0, count, 100))
        path.write_text("".join(json.dumps({"data": page, "includes": {}}) + "\n" for page in pages))
    elif path.stem == "whatsapp":
        lines = (f"{time:%d/%m/%y, %H:%M} - ann: {text}\n" for time, text in zip(times, posts["text"], strict=True))
        path.write_text("".join(lines), encoding="utf-8")
    elif path.suffix == ".json":
        posts.to_json(path, orient="records")
    else:
        {".csv": posts.to_csv, ".parquet": posts.to_parquet, ".xlsx": posts.to_excel}[path.suffix](path, index=False)


def write_far_cell(path: Path) -> None:
    """Write an ordinary workbook of 20,000 posts, with one empty cell in its last column."""
    import xlsxwriter

    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["text", *(f"Post number {number}" for number in range(20_000))])
        sheet.write_blank("XFD1", None, book.add_format({"bold": True}))


def write_packed(path: Path, start: bytes, repeated: bytes, millions: int, end: bytes) -> None:
    """Write a gzip of something that is repeated millions of times."""
    path.write_bytes(gzip.compress(start) + gzip.compress(repeated * 10**6) * millions + gzip.compress(end))


def cases(folder: Path, rows: int) -> Iterator[tuple[Path, Callable[..., None] | None, tuple[object, ...]]]:
    """Yield each file, with what writes it."""
    for name in ("a.csv", "array.json", "telegram.json", "twarc.jsonl", "whatsapp.txt", "a.parquet", "a.xlsx"):
        for count in (rows, 10 * rows) if rows else ():
            (folder / str(count)).mkdir(exist_ok=True)
            yield folder / str(count) / name, write_posts, (count,)
    yield from ((ROOT / "tests/faults" / name, None, ()) for name in ("plain-list.txt", "repeat.ods", "dict.parquet"))
    yield folder / "far-cell.xlsx", write_far_cell, ()
    record = b'{"text": "a"}'
    yield folder / "records.jsonl.gz", write_packed, (b"", record + b"\n", 10, b"")
    yield folder / "records.json.gz", write_packed, (b"[", record + b",", 10, record + b"]")
    yield folder / "wrapped.json.gz", write_packed, (b'{"posts": [', record + b",", 10, record + b"]}")
    yield folder / "rows.csv.gz", write_packed, (b"id,text\n", b"1,a\n", 10, b"")
    yield folder / "blank-lines.csv.gz", write_packed, (b"text\n", b"\n", 1000, b"a\n")


def measure(path: Path) -> str:
    """Return a row of the table. The time is the processor's, so that other work on the machine does not count."""
    command = ["sh", "-c", f'ulimit -v {CAP_KB}; exec "$0" -m rumorsift read "$1"', sys.executable, str(path)]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    lines = child.stdout.read().replace(f"error: {path} is ", "").splitlines() if child.stdout else []
    usage = os.wait4(child.pid, 0)[2]
    figures = f"{path.stat().st_size / 1000:,.0f} | {usage.ru_utime + usage.ru_stime:.1f} | {usage.ru_maxrss // 1024}"
    return f"| {path.name} | {figures} | {lines[:2][-1].partition(', from')[0]} |"


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000, help="the smaller size; 0 leaves the sizes out")
    rows = parser.parse_args().rows
    print("| File | kB | Seconds | Peak MB | Result |\n| --- | ---: | ---: | ---: | --- |")
    # Written elsewhere, since a child's peak memory starts from its parent's.
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
        for path, write, arguments in cases(Path(folder), rows):
            if write:
                writer.submit(write, path, *arguments).result()
            print(measure(path), flush=True)


if __name__ == "__main__":
    main()
