"""The GPU path: every config, model and strategy against the CPU, and its speed beside two peers.

Every check runs, whatever became of the others, and the exit status is 1 if any failed. The configs are fitted on the
demo's posts with one encoder, so that only the timings need a corpus. ``--device cpu --posts 200`` tries the script
itself on a machine with no GPU.
"""

import argparse
import multiprocessing
import os
import re
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
import yaml
from huggingface_hub.constants import HF_HUB_CACHE
from torch.nn import functional as F

import lightning_modules
import strategies
from datamodules.corpora import PHEME
from datamodules.features.encoder import Encoding
from lightning_modules import PostClassifier
from lightning_modules.layers.encoder import TextEncoder
from rumorsift import BADGE, CoreSet, Detector, Pool, api, console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.cli.stream import parse_stream
from rumorsift.learner.scoring import Scorer, needs_a_classifier
from rumorsift_core.language import ENGLISH_ENCODER
from rumorsift_core.run.opening import reading_ledger

VARIANTS = [
    ("demo", "--model.trainable_layers=2"),
    ("bert", "--model.trainable_layers=all", "--trainer.precision=16-mixed"),
    ("bert", "--active.strategy=LookAhead"),
    ("bert", "--active.strategy=BALD"),
    ("kernel", "--model.use_time=true"),
]
"""Code that no shipped config reaches."""
EPOCHS, BATCH, PICKS = 3, 32, 100
MAX_GAP = 0.1
"""Of a probability, since a GPU's encoder computes in bfloat16."""
MIN_SHARED = [0.6, 0.6, 0.95]
"""Of the picks in each pool. A small one has clusters of two posts, where rounding alone decides a fifth of them."""
CPU = torch.device("cpu")


class Result(NamedTuple):
    """What a check found, in words, and the kind of model that it ran."""

    found: str
    model: str = ""


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Return the work's result and its seconds, with the device's queue drained."""
    started, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def beside(peer: str, ours: float, theirs: float) -> str:
    """Return two times in words."""
    return f"{ours:.2f} s, and {peer} {theirs:.2f} s: {theirs / ours:.1f} times as fast"


def encoding(options: argparse.Namespace) -> Result:
    """Check a sample against the CPU in float32. Time ours and theirs, both after a warm-up."""
    from sentence_transformers import SentenceTransformer  # here, so that a missing peer fails one check

    name, device, texts = options.encoder, options.device, PHEME().read(True).posts["text"].tolist()[: options.posts]

    def vectors(encoder: Encoding, some: list[str]) -> torch.Tensor:
        return encoder(some).columns["pooled"][torch.arange(len(some))][:, 0].float()

    ours = Encoding(TextEncoder(name, None, [1.0]).frozen, device, store=False)
    exact = Encoding(TextEncoder(name, None, [1.0], precision="float32").frozen, CPU, store=False)
    likeness = F.cosine_similarity(vectors(ours, texts[:100]), vectors(exact, texts[:100])).min()
    found = f"the least cosine with the CPU's vectors is {likeness:.4f}"
    assert likeness > 0.99, found
    theirs = SentenceTransformer(name, device=str(device))
    theirs.encode(texts[:100])
    times = timed(lambda: vectors(ours, texts))[1], timed(lambda: theirs.encode(texts))[1]
    return Result(f"{found}; {len(texts):,} posts in {beside('sentence-transformers', *times)}")


def fine_tuning(options: argparse.Namespace) -> Result:
    """Time a round of each: fit the whole encoder, then score the test posts and the pool. Check the scores too."""
    from small_text import TransformerBasedClassification, TransformerModelArguments, TransformersDataset
    from transformers import AutoTokenizer

    name, labels, device, folder = options.encoder, options.posts // 10, options.device, options.folder
    settings = [f"--config={packaged_configs() / 'bert.yaml'}", "--data=PHEME", f"--model.encoder={name}"]
    settings += ["--model.trainable_layers=all", "--model.keep_links=true", f"--model.batch_size={BATCH}"]
    settings += [
        f"--active.initial={labels - 1}",
        "--active.step=1",
        f"--active.budget={labels}",
        "--energy.track=false",
    ]
    settings += [f"--trainer.max_epochs={EPOCHS}", f"--trainer.accelerator={device.type}"]
    settings += [f"--data.target={'charliehebdo' if device.type == 'cuda' else 'germanwings'}"]
    run = Experiment(Settings(settings), root=folder, say=lambda _: None)
    run.fit()  # its first round is the warm-up
    found = check_scores(run, device)
    with reading_ledger(run.folder) as ledger:
        ours, known, texts = ledger.rounds.last()["seconds"], ledger.answers.labels(), run.data.posts["text"]

    def data_set(ids: list[str]) -> TransformersDataset:
        targets = np.array([known.get(id_) == "rumour" for id_ in ids], dtype=int)
        tokenizer = AutoTokenizer.from_pretrained(name)
        return TransformersDataset.from_arrays(
            texts[ids].tolist(), targets, tokenizer, target_labels=np.arange(2), max_length=64
        )

    train, rest = data_set(list(known)), data_set([id_ for id_ in texts.index if id_ not in known])
    fitting = {"num_epochs": EPOCHS, "device": str(device), "cache_dir": HF_HUB_CACHE}

    def theirs() -> None:
        TransformerBasedClassification(
            TransformerModelArguments(name, train_batch_size=BATCH, predict_batch_size=4 * BATCH), 2, **fitting
        ).fit(train).predict_proba(rest)

    seconds = min(timed(theirs)[1] for _ in range(2 if device.type == "cuda" else 1))
    return Result(f"{found}; a round of {labels} labels in {beside('small-text', ours, seconds)}")


def fitted(options: argparse.Namespace, config: str, *more: str) -> Experiment:
    """Return a shipped config after a few rounds on the demo's posts, on the device."""
    settings = [f"--config={packaged_configs() / config}.yaml", "--data=Demo", f"--model.encoder={options.encoder}"]
    settings += [f"--trainer.accelerator={options.device.type}", "--trainer.max_epochs=1", "--energy.track=false"]
    settings += ["--active.initial=20", "--active.step=10", "--active.budget=30", *more]
    run = Experiment(Settings(settings), root=Path(tempfile.mkdtemp(dir=options.folder)), say=lambda _: None)
    run.fit()
    return run


def config(options: argparse.Namespace, name: str, *more: str) -> Result:
    """Check that a config gets through two rounds on the device, and scores as it does on the CPU."""
    run = fitted(options, name, *more)
    return Result(check_scores(run, options.device), type(run.model).__name__)


def stream(options: argparse.Namespace, name: str) -> Result:
    """Replay the demo's posts, and compare the saved model on the device and on the CPU."""
    settings = [f"--config={packaged_configs() / name}.yaml", "--data=Demo", f"--model.encoder={options.encoder}"]
    settings += ["--stream.first=100", f"--run_dir={tempfile.mkdtemp(dir=options.folder)}"]
    flow, folder = parse_stream(settings)
    flow.run(folder, lambda _: None)
    return Result(compare(folder.path, flow.posts[:24], options.device), type(flow.detector).__name__)


def check_scores(run: Experiment, device: torch.device) -> str:
    """Compare a run's last predictions with those of its saved model."""
    with reading_ledger(run.folder) as ledger:
        rows = [row for _, row in ledger.rounds.predictions(ledger.rounds.count() - 1)][:100]
    posts = run.data.posts.loc[[row.id for row in rows]]
    return compare(run.folder.path, posts, device, np.array([row.probabilities for row in rows]))


def compare(folder: Path, posts: pd.DataFrame, device: torch.device, *recorded: np.ndarray) -> str:
    """Check a saved model's probabilities on the CPU against those on the device, and any that its run recorded."""
    on_cpu, on_device = (
        Detector.load(folder, where).predict(posts["text"], posts["time"]).iloc[:, 1:].to_numpy()
        for where in (CPU, device)
    )
    gap = abs(np.stack([on_device, *recorded]) - on_cpu).max()
    found = f"the greatest gap from the CPU's probabilities is {gap:.4f}"
    assert gap < MAX_GAP, found
    return found


def strategy(options: argparse.Namespace, name: str) -> Result:
    """Have a strategy pick every post of a run, the first ones too. Then compare its picks with the CPU's."""
    own = getattr(strategies, name)()
    settings = ["kernel", f"--model.use_source={needs_a_classifier(own)}"]  # with no source, it starts cold
    settings = ["demo"] if "sampler_scores" in own.needs else settings
    run = fitted(options, *settings, f"--active.strategy={name}", "--active.initial=0")
    model, data, labels = run.model.to(options.device), run.data, run.active.learner.run.questions.labels
    ids = [id_ for id_ in data.split.pool if id_ not in labels]
    scorer = Scorer(model, run.active.learner.data.view, run.trainers.first)
    pools = [(scorer.describe_pool(ids, known, own.needs), 20) for known in (labels, {})]
    pools.append((synthetic(options.posts, options.device), PICKS))

    def picks(pool: Pool, count: int) -> set[int]:
        return set(own.query(pool, count, torch.Generator().manual_seed(0)).tolist())

    on_device = [picks(*pool) for pool in pools]
    model.cpu()  # which gives the covariance and the likeness
    shared = [
        len(picks(moved(pool, CPU), count) & theirs) / count
        for (pool, count), theirs in zip(pools, on_device, strict=True)
    ]
    found = "{:.0%} of the picks are the CPU's with labels, {:.0%} with none, and {:.0%} in a large pool".format(
        *shared
    )
    assert np.greater_equal(shared, MIN_SHARED).all(), found
    return Result(found)


def synthetic(size: int, device: torch.device) -> Pool:
    """Return every signal of a pool of 768-wide vectors in 50 clusters, beside 500 labelled and 500 source posts."""
    torch.manual_seed(0)
    vectors = torch.randn(50, 768)[torch.randint(50, (size + 1000,))] + torch.randn(size + 1000, 768)
    directions, labels = F.normalize(vectors).to(device), torch.randint(2, (500,))
    pool = Pool(
        size,
        positive=1,
        probabilities=torch.randn(size, 2).softmax(dim=1),
        samples=torch.randn(size, 16, 2).softmax(dim=2),
        sampler_scores=torch.rand(size),
        embeddings=vectors[:size],
        labelled_embeddings=vectors[size:-500],
        source_embeddings=vectors[-500:],
        labels=labels,
        source_labels=labels,
        covariance=lambda rows: directions[rows] @ directions[rows].T,
        likeness=lambda rows: directions[rows] @ torch.cat([directions[rows], directions[size:-500]]).T,
    )
    return moved(pool, device)


def moved(pool: Pool, device: torch.device) -> Pool:
    """Return a pool whose tensors are on that device."""
    return Pool(**{name: own.to(device) if torch.is_tensor(own) else own for name, own in vars(pool).items()})


def query(options: argparse.Namespace, name: str) -> Result:
    """Time core-set or BADGE on synthetic vectors, and check that the picks are the CPU's, in the same order."""
    from small_text.integrations.pytorch.query_strategies import BADGE as PeerBADGE  # noqa: N811
    from small_text.query_strategies import greedy_coreset

    size, device = options.posts, options.device
    torch.manual_seed(0)
    vectors, probabilities = torch.randn(size + 500, 768), torch.randn(size, 2).softmax(dim=1)

    def picks(strategy: Any, where: torch.device) -> list[int]:
        signals = {"embeddings": vectors[:size], "labelled_embeddings": vectors[size:], "probabilities": probabilities}
        pool = Pool(size, **{name: values.to(where) for name, values in signals.items()})
        return strategy.query(pool, PICKS, torch.Generator().manual_seed(0)).tolist()

    peers = {
        "CoreSet": (
            CoreSet(),
            lambda: greedy_coreset(vectors.numpy(), np.arange(size), size + np.arange(500), PICKS, "euclidean"),
        ),
        "BADGE": (
            BADGE(),
            lambda: PeerBADGE(2).sample(
                None, None, np.arange(size), None, None, PICKS, vectors.numpy(), probabilities.numpy()
            ),
        ),
    }
    own, theirs = peers[name]
    assert picks(own, device) == picks(own, CPU), "it picks other posts on the CPU"
    times = timed(lambda: picks(own, device))[1], timed(theirs)[1]
    return Result(f"{PICKS} of {size:,} posts in {beside('small-text', *times)}")


def checks(options: argparse.Namespace) -> Iterator[tuple[str, Callable[[], Result]]]:
    """Yield each check with its name. The configs and the strategies are whichever the package has."""
    for path in sorted(packaged_configs().rglob("*.yaml")):
        name, settings = (
            path.relative_to(packaged_configs()).with_suffix("").as_posix(),
            yaml.safe_load(path.read_text()),
        )
        if "model" in settings:  # the others are sweeps of these, and a cluster's settings
            yield f"config {name}", partial(stream if "stream" in settings else config, options, name)
    for variant in VARIANTS:
        yield f"config {' '.join(variant)}", partial(config, options, *variant)
    for name in subclasses(strategies.Strategy):
        yield f"strategy {name}", partial(strategy, options, name)
    yield "speed of encoding", partial(encoding, options)
    for name in ("CoreSet", "BADGE"):
        yield f"speed of {name}", partial(query, options, name)
    yield "speed of fine-tuning", partial(fine_tuning, options)


def subclasses(base: type) -> list[str]:
    """Return the names of the public models, or strategies."""
    kinds = {name: getattr(own, name) for own in (api, lightning_modules, strategies) for name in own.__all__}
    return [name for name, kind in kinds.items() if isinstance(kind, type) and base in kind.__mro__[1:]]


def run_all(work: Mapping[str, Callable[[], Result]], seconds: float) -> dict[str, Result | None]:
    """Print a row for each check, and return the results, with None for a failure. None gets over a third of the time.

    They run in a worker, and a new one follows a failure, since one fault can spoil a process's use of the GPU.
    """
    results, end, worker = dict[str, Result | None].fromkeys(work), time.monotonic() + seconds, None
    with ExitStack() as workers:
        for name, check in work.items():
            started = time.monotonic()
            try:
                if started >= end:
                    raise TimeoutError("no time was left to run it: raise --minutes")
                worker = worker or workers.enter_context(multiprocessing.get_context("spawn").Pool(1, console.prepare))
                results[name] = result = worker.apply_async(check).get(min(seconds / 3, end - started))
                found = result.found
            except Exception as error:
                traceback.print_exc()
                workers.close()
                worker, found = None, f"**FAILED** with {type(error).__name__} {' '.join(str(error).split())[:200]}"
            print(f"| {name} | {found} | {time.monotonic() - started:.0f} s |", flush=True)
    return results


def main() -> None:
    """Print a Markdown table of the checks, and then fail if any did."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--encoder", default=ENGLISH_ENCODER)
    parser.add_argument("--posts", type=int, default=5000, help="posts to encode and to query; a tenth are labelled")
    parser.add_argument("--only", default="", help="a regular expression for the names of the checks to run")
    parser.add_argument("--minutes", type=float, default=9, help="after this long, the checks that are left fail")
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("there is no CUDA GPU here")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RUMORSIFT_CACHE"], options.folder = folder, Path(folder)
        if not (work := {name: check for name, check in checks(options) if re.search(options.only, name)}):
            parser.error(f"no check's name matches {options.only}")
        print(f"On {torch.cuda.get_device_name() if options.device.type == 'cuda' else 'the CPU'}:\n")
        print("| Check | Result | Time |\n| --- | --- | ---: |", flush=True)
        results = run_all(work, 60 * options.minutes)
    failed = [name for name, result in results.items() if not result]
    passed = {result.model for result in results.values() if result}
    failed += [] if options.only else [f"model {name}" for name in subclasses(PostClassifier) if name not in passed]
    if failed:
        sys.exit(f"\nThese did not pass: {', '.join(failed)}.")
    print(f"\nAll {len(results)} checks passed.")


if __name__ == "__main__":
    main()
