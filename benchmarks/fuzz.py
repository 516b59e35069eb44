"""Fuzz the readers: python -m benchmarks.fuzz --minutes 10.

Random posts are saved in a random way, and must come back. Then that file, an export or a fault is damaged, and must
be read or refused in one line, quickly. Each failure is printed with its seed.
"""

import argparse
import io
import json
import random
import tempfile
import time
import traceback
from collections import Counter
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from itertools import count
from pathlib import Path
from typing import Any

from rumorsift import InputError, Table
from rumorsift.cli.main import main as lightning
from tests import exports, spellings

FAULTS = Path(__file__).parents[1] / "tests/faults"
PIECES = [*"\"'\n\r\t,;|[]{}:.-/\\ \x00\x1f\ufeff²٣", '""', "\r\n", "null", "text", "9" * 30, "1e999", " PM", "+99:99"]
PIECES += ["0000", "24:60", "\\ud83d", "&#x110000;", "[" * 2000, "<p", " UTC", "Feb 30", "-1", "predicted", "\u200e"]
VALUES: list[Any] = [None, "", 0, -1.5, True, [], {}, [None], [[]], [{}], {"text": {}}, "\ud83d", 10**400]
VALUES += [float("inf"), "x y z"]
CHAT = "16/10/2023, 04:37 - ann: The dam burst\nthey say\n[1/2/23, 4:37:00 PM] bo: <Media omitted>\n"
READING_OPTIONS = [["--data.text", "2"], ["--data.text", "data.text"], ["--data.encoding", "utf-8"]]
SLOW_SECONDS = 3


def read(*arguments: object) -> tuple[int, str]:
    """Return the command's status, and what it complained of."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as error:
        status = lightning(["read", *map(str, arguments)])
    return status, error.getvalue()


def damaged(rng: random.Random, content: bytes) -> bytes:
    """Insert, drop, repeat and cut."""
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        start = rng.randrange(len(content) + 1)
        dropped_length = rng.choice([0, 0, 1, 3, 40])
        piece = rng.choice(PIECES).encode()
        random_byte = rng.randbytes(1)
        repeat = content[start : start + 30] * 3
        inserted = rng.choice([piece] * 6 + [b"", random_byte, repeat])
        content = content[:start] + inserted + content[start + dropped_length :]
    if rng.random() < 0.1:
        return content[: rng.randrange(len(content) + 1)]
    return content


def reshaped(rng: random.Random, value: Any) -> Any:
    """Give some of a JSON value's parts other types."""
    if rng.random() < 0.07:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {name: reshaped(rng, part) for name, part in value.items() if rng.random() > 0.04}
    if isinstance(value, list):
        return [reshaped(rng, part) for part in value]
    return value


def round_trip(rng: random.Random, outcomes: Counter[str]) -> Path:
    """Save random posts, check that they come back or are refused by their line, and return the file."""
    way = rng.choice([*spellings.WAYS, "csv", "csv", "csv", "json", "unquoted"])
    posts = spellings.fit_for(spellings.random_posts(rng), way)
    path = spellings.save(rng, posts, way)
    status, error = read(path, "--output", "clean.jsonl")
    if status:
        assert ", line " in error, error
        outcomes["sound, but refused with its line"] += 1
    else:
        assert spellings.read_back("clean.jsonl") == spellings.expected(posts), error
        outcomes["read back"] += 1
    return path


def write_reshaped_export(rng: random.Random) -> Path:
    """Write a platform's export in which some values have the wrong type, and return the file."""
    export = rng.choice(list(exports.EXPORTS.values()))
    records = list(export[0]) * rng.choice([1, 2])
    lines = [json.dumps(reshaped(rng, record)) for record in records]
    path = Path("a.json")
    path.write_text("\n".join(lines))
    return path


def write_damaged(rng: random.Random, sound_file: Path) -> Path:
    """Write a damaged export, copy of the sound file, known fault or chat, and return the file."""
    kind = rng.random()
    if kind < 0.3:
        return write_reshaped_export(rng)
    if kind < 0.6:
        path = Path(sound_file.name)
        content = sound_file.read_bytes()
    elif kind < 0.93:
        fault = rng.choice(sorted(FAULTS.iterdir()))
        path = Path(fault.name)
        content = fault.read_bytes()
    else:
        path = Path("chat.txt")
        content = CHAT.encode() * 2
    path.write_bytes(damaged(rng, content))
    return path


def read_damaged(rng: random.Random, path: Path, outcomes: Counter[str]) -> None:
    """Check that a damaged file is read, or refused in one line, quickly."""
    options = rng.choice([[]] * 6 + READING_OPTIONS)
    second_file = rng.choice([[], [path]])
    output = rng.choice(["b.csv", "b.jsonl"])
    started = time.process_time()
    status, error = read(path, *options, *second_file, "--output", output)
    if status:
        assert len(error.splitlines()) == 1, error
        outcome = "damaged, and refused"
    else:
        assert not error, error
        outcome = "damaged, and read"
    assert time.process_time() - started < SLOW_SECONDS, "slow"
    with suppress(InputError):
        assert Table(path).notes
    outcomes[outcome] += 1


def trial(seed: int, outcomes: Counter[str]) -> None:
    """Run one round trip, and then read one damaged file. A failure is printed and counted."""
    rng = random.Random(seed)
    try:
        sound_file = round_trip(rng, outcomes)
        read_damaged(rng, write_damaged(rng, sound_file), outcomes)
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        print(f"{Path(place.filename).name}:{place.lineno} {error!r:.200} with seed {seed}", flush=True)
        outcomes["failed"] += 1


def main() -> None:
    """Run trials until the time is up."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    options = parser.parse_args()

    outcomes: Counter[str] = Counter()
    deadline = time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for seed in count(options.seed):
            trial(seed, outcomes)
            if time.monotonic() >= deadline:
                break
    print(dict(outcomes))


if __name__ == "__main__":
    main()
