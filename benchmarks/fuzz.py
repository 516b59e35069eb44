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
from pathlib import Path
from typing import Any

from rumorsift import InputError, Table
from rumorsift.cli.main import main as lightning
from tests import exports, spellings

FAULTS = Path(__file__).parents[1] / "tests/faults"
PIECES = [*"\"'\n\r\t,;|[]{}:.-/\\ \x00\x1f\ufeff²٣", '""', "\r\n", "null", "text", "9" * 30, "1e999", " PM", "+99:99"]
PIECES += ["0000", "24:60", "\\ud83d", "&#x110000;", "[" * 2000, "<p", " UTC", "Feb 30", "-1", "predicted", "\u200e"]
VALUES = [None, "", 0, -1.5, True, [], {}, [None], [[]], [{}], {"text": {}}, "\ud83d", 10**400, float("inf"), "x y z"]
CHAT = "16/10/2023, 04:37 - ann: The dam burst\nthey say\n[1/2/23, 4:37:00 PM] bo: <Media omitted>\n"
SLOW_SECONDS = 3


def read(*arguments: object) -> tuple[int, str]:
    """Return the command's status, and what it complained of."""
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as error:
        return lightning(["read", *map(str, arguments)]), error.getvalue()


def damaged(rng: random.Random, content: bytes) -> bytes:
    """Insert, drop, repeat and cut."""
    for _ in range(rng.choice([1, 1, 2, 5, 20])):
        at, length = rng.randrange(len(content) + 1), rng.choice([0, 0, 1, 3, 40])
        piece = rng.choice([rng.choice(PIECES).encode()] * 6 + [b"", rng.randbytes(1), content[at : at + 30] * 3])
        content = content[:at] + piece + content[at + length :]
    return content[: rng.randrange(len(content) + 1)] if rng.random() < 0.1 else content


def reshaped(rng: random.Random, value: Any) -> Any:
    """Give some of a JSON value's parts other types."""
    if rng.random() < 0.07:
        return rng.choice(VALUES)
    if isinstance(value, dict):
        return {name: reshaped(rng, own) for name, own in value.items() if rng.random() > 0.04}
    return [reshaped(rng, own) for own in value] if isinstance(value, list) else value


def trial(seed: int, outcomes: Counter[str]) -> None:
    """Run one round trip, and then read one damaged file."""
    rng = random.Random(seed)
    way = rng.choice([*spellings.WAYS, "csv", "csv", "csv", "json", "unquoted"])
    posts = spellings.fit_for(spellings.random_posts(rng), way)
    status, error = read(path := spellings.save(rng, posts, way), "--output", "clean.jsonl")
    assert ", line " in error if status else spellings.read_back("clean.jsonl") == spellings.expected(posts), error
    outcomes["sound, but refused with its line" if status else "read back"] += 1

    if (kind := rng.random()) < 0.3:
        lines = [*rng.choice(list(exports.EXPORTS.values()))[0]] * rng.choice([1, 2])
        (path := Path("a.json")).write_text("\n".join(json.dumps(reshaped(rng, line)) for line in lines))
    else:
        source = path if kind < 0.6 else rng.choice(sorted(FAULTS.iterdir())) if kind < 0.93 else None
        content = source.read_bytes() if source else CHAT.encode() * 2
        (path := Path(source.name if source else "chat.txt")).write_bytes(damaged(rng, content))
    options = rng.choice([[]] * 6 + [["--data.text", "2"], ["--data.text", "data.text"], ["--data.encoding", "utf-8"]])
    started = time.process_time()
    status, error = read(path, *options, *rng.choice([[], [path]]), "--output", rng.choice(["b.csv", "b.jsonl"]))
    assert len(error.splitlines()) == bool(status), error
    assert time.process_time() - started < SLOW_SECONDS, "slow"
    with suppress(InputError):
        assert Table(path).notes
    outcomes["damaged, and refused" if status else "damaged, and read"] += 1


def main() -> None:
    """Run trials until the time is up."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    options, outcomes = parser.parse_args(), Counter[str]()
    seed, end = options.seed, time.monotonic() + 60 * options.minutes
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        while seed == options.seed or time.monotonic() < end:
            try:
                trial(seed, outcomes)
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                print(f"{Path(place.filename).name}:{place.lineno} {error!r:.200} with seed {seed}", flush=True)
                outcomes["failed"] += 1
            seed += 1
    print(dict(outcomes))


if __name__ == "__main__":
    main()
