"""Take every shipped config through one short round on each of its real corpora, with a small encoder.

The tests use invented posts, so only this shows that the papers' configs can read their data.
"""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from rumorsift.cli.grid import read_grid
from rumorsift.cli.main import main
from rumorsift.cli.settings import read_yaml
from rumorsift_core.language import SMALL_ENGLISH_ENCODER
from rumorsift_core.storage import data_folder

CONFIGS = Path(__file__).resolve().parents[1] / "configs"
FIRST_LABELS = 80
LABELS = 90
STREAMED = 700
SHORT_FIT = [
    f"--model.encoder={SMALL_ENGLISH_ENCODER}",
    "--model.max_length=16",
    f"--active.initial={FIRST_LABELS}",
    f"--active.step={LABELS - FIRST_LABELS}",
    f"--active.budget={LABELS}",
    "--trainer.max_epochs=1",
    "--trainer.limit_train_batches=4",
    "--energy.track=false",
    "--tsne=false",
]
ONE_EVENT = ["--data.domain=event", "--data.target=ferguson"]
SHORT_STREAM = [f"--model.encoder={SMALL_ENGLISH_ENCODER}", f"--stream.stop_after={STREAMED}"]


def shipped_runs() -> Iterator[Sequence[str]]:
    """Yield the arguments of each config, and of each run of each sweep."""
    for path in sorted(CONFIGS.rglob("*.yaml")):
        settings = read_yaml(path)
        if "grid" in settings:
            for cell in read_grid(path):
                yield cell.arguments
        elif settings.get("data") == {"class_path": "Table"}:
            yield [f"--config={path}", f"--data.path={data_folder() / 'pheme/pheme.csv'}", *ONE_EVENT]
        elif "data" in settings:
            yield [f"--config={path}"]


def config_and_corpus(arguments: Sequence[str]) -> tuple[str, ...]:
    """Return what sets a run's config and corpus apart. A corpus's events and splits come from one file."""
    name = []
    for argument in arguments:
        option, _, value = argument.partition("=")
        if option == "--config":
            name.append(str(Path(value).resolve().relative_to(CONFIGS)))
        elif option in ("--data", "--data.site", "--data.labels"):
            name.append(value)
    return tuple(name)


def streams_well(arguments: Sequence[str], folder: Path) -> bool:
    """Replay the start of a stream, and return whether it scored any post."""
    status = main(["stream", *arguments, *SHORT_STREAM, f"--run_dir={folder}"])
    if status:
        return False
    predictions = pd.read_csv(folder / "predictions.csv")
    return bool(predictions["predicted"].notna().any())


def fits_well(arguments: Sequence[str], folder: Path) -> bool:
    """Run a short fit, and return whether it scored every round."""
    status = main(["fit", *arguments, *SHORT_FIT, f"--run_dir={folder}"])
    if status:
        return False
    rounds = pd.read_csv(folder / "rounds.csv").dropna(subset="accuracy")
    return rounds["labels"].tolist() == [FIRST_LABELS, LABELS]


def runs_well(arguments: Sequence[str]) -> bool:
    """Run one config in a new folder, and return whether it worked."""
    with tempfile.TemporaryDirectory() as folder:
        if arguments[0].endswith("stream.yaml"):
            return streams_well(arguments, Path(folder))
        return fits_well(arguments, Path(folder))


def check() -> None:
    """Run them all, and end with an error that names those that failed."""
    runs: dict[tuple[str, ...], Sequence[str]] = {}
    for arguments in shipped_runs():
        runs.setdefault(config_and_corpus(arguments), arguments)
    failed = []
    for name, arguments in runs.items():
        print("--", *name, flush=True)
        if not runs_well(arguments):
            failed.append(" ".join(name))
    if failed:
        sys.exit(f"These did not run: {'; '.join(failed)}")
    print(f"All {len(runs)} ran.")


if __name__ == "__main__":
    check()
