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
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import yaml
from huggingface_hub.constants import HF_HUB_CACHE
from markdown_tables import print_header, print_row
from studies import config_option
from torch.nn import functional as F

import lightning_modules
import strategies
from datamodules.corpora import PHEME
from datamodules.features.encoder import Encoding
from lightning_modules import PostClassifier
from lightning_modules.layers.encoder import TextEncoder
from rumorsift import Detector, Pool, api, console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings
from rumorsift.cli.stream import parse_stream
from rumorsift.learner.scoring import Scorer, needs_a_classifier
from rumorsift_core.language import ENGLISH_ENCODER
from rumorsift_core.run.opening import reading_ledger
from strategies import Strategy

VARIANTS = [
    ("demo", "--model.trainable_layers=2"),
    ("bert", "--model.trainable_layers=all", "--trainer.precision=16-mixed"),
    ("bert", "--active.strategy=LookAhead"),
    ("bert", "--active.strategy=BALD"),
    ("kernel", "--model.use_time=true"),
]
"""Code that no shipped config reaches."""
EPOCHS = 3
BATCH = 32
PICKS = 100
LABELLED = 500
"""The synthetic posts that have a label. A synthetic source has as many."""
WIDTH = 768
MAX_GAP = 0.1
"""Of a probability, since a GPU's encoder computes in bfloat16."""
MIN_SHARED = [0.6, 0.6, 0.95]
"""Of the picks in each pool. A small one has clusters of two posts, where rounding alone decides a fifth of them."""
CPU = torch.device("cpu")


class Result(NamedTuple):
    """What a check found, in words, and the kind of model that it ran."""

    finding: str
    model: str = ""


Check = Callable[[], Result]


def seconds(work: Callable[[], object]) -> float:
    """Return how long the work takes, with the device's queue drained."""
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def beside(peer: str, our_seconds: float, peer_seconds: float) -> str:
    """Return two times in words."""
    return f"{our_seconds:.2f} s, and {peer} {peer_seconds:.2f} s: {peer_seconds / our_seconds:.1f} times as fast"


def fit_on_demo(options: argparse.Namespace, config: str, *more_settings: str) -> Experiment:
    """Return a shipped config after a few rounds on the demo's posts, on the device."""
    settings = [
        config_option(config),
        "--data=Demo",
        f"--model.encoder={options.encoder}",
        f"--trainer.accelerator={options.device.type}",
        "--trainer.max_epochs=1",
        "--energy.track=false",
        "--active.initial=20",
        "--active.step=10",
        "--active.budget=30",
        *more_settings,
    ]
    root = Path(tempfile.mkdtemp(dir=options.folder))
    experiment = Experiment(Settings(settings), root=root, say=lambda _: None)
    experiment.fit()
    return experiment


def saved_probabilities(folder: Path, posts: pd.DataFrame, device: torch.device) -> np.ndarray:
    """Return a saved model's probabilities, ``[N, classes]``."""
    scores = Detector.load(folder, device).predict(posts["text"], posts["time"])
    return scores.drop(columns="predicted").to_numpy()


def compare_devices(folder: Path, posts: pd.DataFrame, device: torch.device, *recorded: np.ndarray) -> str:
    """Check a saved model's probabilities on the CPU against those on the device, and any that its run recorded."""
    on_cpu = saved_probabilities(folder, posts, CPU)
    on_device = saved_probabilities(folder, posts, device)
    gap = abs(np.stack([on_device, *recorded]) - on_cpu).max()
    finding = f"the greatest gap from the CPU's probabilities is {gap:.4f}"
    assert gap < MAX_GAP, finding
    return finding


def compare_scores(experiment: Experiment, device: torch.device) -> str:
    """Compare a run's last predictions with those of its saved model."""
    with reading_ledger(experiment.folder) as ledger:
        last_round = ledger.rounds.count() - 1
        rows = [row for _, row in ledger.rounds.predictions(last_round)][:100]
    posts = experiment.data.posts.loc[[row.id for row in rows]]
    recorded = np.array([row.probabilities for row in rows])
    return compare_devices(experiment.folder.path, posts, device, recorded)


def check_config(options: argparse.Namespace, config: str, *more_settings: str) -> Result:
    """Check that a config gets through two rounds on the device, and scores as it does on the CPU."""
    experiment = fit_on_demo(options, config, *more_settings)
    return Result(compare_scores(experiment, options.device), type(experiment.model).__name__)


def check_stream(options: argparse.Namespace, config: str) -> Result:
    """Replay the demo's posts, and compare the saved model on the device and on the CPU."""
    settings = [
        config_option(config),
        "--data=Demo",
        f"--model.encoder={options.encoder}",
        "--stream.first=100",
        f"--run_dir={tempfile.mkdtemp(dir=options.folder)}",
    ]
    stream, folder = parse_stream(settings)
    stream.run(folder, lambda _: None)
    finding = compare_devices(folder.path, stream.posts[:24], options.device)
    return Result(finding, type(stream.detector).__name__)


def moved(pool: Pool, device: torch.device) -> Pool:
    """Return a pool whose tensors are on that device."""
    fields = dict(vars(pool))
    for name, value in fields.items():
        if torch.is_tensor(value):
            fields[name] = value.to(device)
    return Pool(**fields)


def synthetic_pool(size: int, device: torch.device) -> Pool:
    """Return every signal of a pool of vectors in 50 clusters, beside labelled posts and source posts."""
    torch.manual_seed(0)
    total = size + 2 * LABELLED
    centres = torch.randn(50, WIDTH)
    vectors = centres[torch.randint(50, (total,))] + torch.randn(total, WIDTH)
    labels = torch.randint(2, (LABELLED,))
    directions = F.normalize(vectors).to(device)
    labelled_directions = directions[size:-LABELLED]
    pool = Pool(
        size,
        positive=1,
        probabilities=torch.randn(size, 2).softmax(dim=1),
        samples=torch.randn(size, 16, 2).softmax(dim=2),
        sampler_scores=torch.rand(size),
        embeddings=vectors[:size],
        labelled_embeddings=vectors[size:-LABELLED],
        source_embeddings=vectors[-LABELLED:],
        labels=labels,
        source_labels=labels,
        covariance=lambda rows: directions[rows] @ directions[rows].T,
        likeness=lambda rows: directions[rows] @ torch.cat([directions[rows], labelled_directions]).T,
    )
    return moved(pool, device)


def picks(strategy: Strategy, pool: Pool, count: int) -> list[int]:
    """Return the positions that a strategy picks, always from the same seed."""
    return strategy.query(pool, count, torch.Generator().manual_seed(0)).tolist()


def check_strategy(options: argparse.Namespace, name: str) -> Result:
    """Have a strategy pick every post of a run, the first ones too. Then compare its picks with the CPU's."""
    strategy = getattr(strategies, name)()
    settings = [f"--active.strategy={name}", "--active.initial=0"]
    if "sampler_scores" in strategy.needs:
        experiment = fit_on_demo(options, "demo", *settings)
    else:
        source = f"--model.use_source={needs_a_classifier(strategy)}"  # with no source, it starts cold
        experiment = fit_on_demo(options, "kernel", source, *settings)

    learner = experiment.active.learner
    model = experiment.model.to(options.device)
    labels = learner.run.questions.labels
    ids = [id_ for id_ in experiment.data.split.pool if id_ not in labels]
    scorer = Scorer(model, learner.data.view, experiment.trainers.first)
    queries = [
        (scorer.describe_pool(ids, labels, strategy.needs), 20),
        (scorer.describe_pool(ids, {}, strategy.needs), 20),
        (synthetic_pool(options.posts, options.device), PICKS),
    ]
    picks_on_device = [picks(strategy, pool, count) for pool, count in queries]

    model.cpu()  # which gives the covariance and the likeness
    shares = []
    for (pool, count), device_picks in zip(queries, picks_on_device, strict=True):
        cpu_picks = picks(strategy, moved(pool, CPU), count)
        shares.append(len(set(cpu_picks) & set(device_picks)) / count)
    with_labels, with_none, large = shares
    finding = (
        f"{with_labels:.0%} of the picks are the CPU's with labels, {with_none:.0%} with none, "
        f"and {large:.0%} in a large pool"
    )
    assert np.greater_equal(shares, MIN_SHARED).all(), finding
    return Result(finding)


def pooled_vectors(encoding: Encoding, texts: list[str]) -> torch.Tensor:
    """Return the texts' vectors, ``[N, D]``."""
    pooled = encoding(texts).columns["pooled"]
    return pooled[torch.arange(len(texts))][:, 0].float()


def time_encoding(options: argparse.Namespace) -> Result:
    """Check a sample against the CPU in float32. Time our encoding and the peer's, both after a warm-up."""
    from sentence_transformers import SentenceTransformer  # here, so that a missing peer fails one check

    texts = PHEME().read(True).posts["text"].tolist()[: options.posts]
    sample = texts[:100]
    encoding = Encoding(TextEncoder(options.encoder, None, [1.0]).frozen, options.device, store=False)
    exact_encoding = Encoding(TextEncoder(options.encoder, None, [1.0], precision="float32").frozen, CPU, store=False)
    cosines = F.cosine_similarity(pooled_vectors(encoding, sample), pooled_vectors(exact_encoding, sample))
    finding = f"the least cosine with the CPU's vectors is {cosines.min():.4f}"
    assert cosines.min() > 0.99, finding

    peer = SentenceTransformer(options.encoder, device=str(options.device))
    peer.encode(sample)
    our_seconds = seconds(lambda: pooled_vectors(encoding, texts))
    peer_seconds = seconds(lambda: peer.encode(texts))
    return Result(f"{finding}; {len(texts):,} posts in {beside('sentence-transformers', our_seconds, peer_seconds)}")


def time_query(options: argparse.Namespace, name: str) -> Result:
    """Time core-set or BADGE on synthetic vectors, and check that the picks are the CPU's, in the same order."""
    from small_text.integrations.pytorch.query_strategies import BADGE as PeerBADGE  # noqa: N811
    from small_text.query_strategies import greedy_coreset

    size = options.posts
    torch.manual_seed(0)
    vectors = torch.randn(size + LABELLED, WIDTH)
    probabilities = torch.randn(size, 2).softmax(dim=1)
    pool = Pool(size, embeddings=vectors[:size], labelled_embeddings=vectors[size:], probabilities=probabilities)
    strategy = getattr(strategies, name)()

    def query(device: torch.device) -> list[int]:
        return picks(strategy, moved(pool, device), PICKS)

    def peer_query() -> None:
        if name == "CoreSet":
            greedy_coreset(vectors.numpy(), np.arange(size), size + np.arange(LABELLED), PICKS, "euclidean")
        else:
            PeerBADGE(2).sample(None, None, np.arange(size), None, None, PICKS, vectors.numpy(), probabilities.numpy())

    assert query(options.device) == query(CPU), "it picks other posts on the CPU"
    our_seconds = seconds(lambda: query(options.device))
    peer_seconds = seconds(peer_query)
    return Result(f"{PICKS} of {size:,} posts in {beside('small-text', our_seconds, peer_seconds)}")


def time_small_text(options: argparse.Namespace, texts: pd.Series, labels: Mapping[str, str]) -> float:
    """Return small-text's seconds to fit the whole encoder to the labelled texts, and to score the others."""
    from small_text import TransformerBasedClassification, TransformerModelArguments, TransformersDataset
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(options.encoder)

    def data_set(ids: list[str]) -> TransformersDataset:
        targets = np.array([labels.get(id_) == "rumour" for id_ in ids], dtype=int)
        return TransformersDataset.from_arrays(
            texts[ids].tolist(), targets, tokenizer, target_labels=np.arange(2), max_length=64
        )

    labelled = data_set(list(labels))
    unlabelled = data_set([id_ for id_ in texts.index if id_ not in labels])

    def play_round() -> None:
        arguments = TransformerModelArguments(options.encoder, train_batch_size=BATCH, predict_batch_size=4 * BATCH)
        classifier = TransformerBasedClassification(
            arguments, 2, num_epochs=EPOCHS, device=str(options.device), cache_dir=HF_HUB_CACHE
        )
        classifier.fit(labelled).predict_proba(unlabelled)

    times = [seconds(play_round)]
    if options.device.type == "cuda":
        times.append(seconds(play_round))  # the first was the warm-up
    return min(times)


def time_fine_tuning(options: argparse.Namespace) -> Result:
    """Time a round of each: fit the whole encoder, then score the test posts and the pool. Check the scores too."""
    budget = options.posts // 10
    event = "charliehebdo" if options.device.type == "cuda" else "germanwings"
    settings = [
        config_option("bert"),
        "--data=PHEME",
        f"--data.target={event}",
        f"--model.encoder={options.encoder}",
        "--model.trainable_layers=all",
        "--model.keep_links=true",
        f"--model.batch_size={BATCH}",
        f"--active.initial={budget - 1}",
        "--active.step=1",
        f"--active.budget={budget}",
        "--energy.track=false",
        f"--trainer.max_epochs={EPOCHS}",
        f"--trainer.accelerator={options.device.type}",
    ]
    experiment = Experiment(Settings(settings), root=options.folder, say=lambda _: None)
    experiment.fit()  # its first round is the warm-up
    finding = compare_scores(experiment, options.device)
    with reading_ledger(experiment.folder) as ledger:
        our_seconds = ledger.rounds.last()["seconds"]
        labels = ledger.answers.labels()
    peer_seconds = time_small_text(options, experiment.data.posts["text"], labels)
    return Result(f"{finding}; a round of {budget} labels in {beside('small-text', our_seconds, peer_seconds)}")


def subclasses(base: type) -> list[str]:
    """Return the names of the public models, or strategies."""
    exports: dict[str, object] = {}
    for module in (api, lightning_modules, strategies):
        exports |= {name: getattr(module, name) for name in module.__all__}
    classes = {name: value for name, value in exports.items() if isinstance(value, type)}
    return [name for name, kind in classes.items() if issubclass(kind, base) and kind is not base]


def all_checks(options: argparse.Namespace) -> Iterator[tuple[str, Check]]:
    """Yield each check with its name. The configs and the strategies are whichever the package has."""
    for path in sorted(packaged_configs().rglob("*.yaml")):
        name = path.relative_to(packaged_configs()).with_suffix("").as_posix()
        settings = yaml.safe_load(path.read_text())
        if "model" not in settings:
            continue  # it is a sweep of the others, or a cluster's settings
        if "stream" in settings:
            yield f"config {name}", partial(check_stream, options, name)
        else:
            yield f"config {name}", partial(check_config, options, name)
    for variant in VARIANTS:
        yield f"config {' '.join(variant)}", partial(check_config, options, *variant)
    for name in subclasses(Strategy):
        yield f"strategy {name}", partial(check_strategy, options, name)
    yield "speed of encoding", partial(time_encoding, options)
    for name in ("CoreSet", "BADGE"):
        yield f"speed of {name}", partial(time_query, options, name)
    yield "speed of fine-tuning", partial(time_fine_tuning, options)


def run_all(checks: Mapping[str, Check], time_limit: float) -> dict[str, Result]:
    """Print a row for each check, and return the results of those that passed. None gets over a third of the time.

    They run in a worker, and a new one follows a failure, since one fault can spoil a process's use of the GPU.
    """
    results = {}
    deadline = time.monotonic() + time_limit
    worker = None
    with ExitStack() as workers:
        for name, check in checks.items():
            started = time.monotonic()
            try:
                if started >= deadline:
                    raise TimeoutError("no time was left to run it: raise --minutes")
                if worker is None:
                    worker = workers.enter_context(multiprocessing.get_context("spawn").Pool(1, console.prepare))
                timeout = min(time_limit / 3, deadline - started)
                results[name] = worker.apply_async(check).get(timeout)
                finding = results[name].finding
            except Exception as error:
                traceback.print_exc()
                workers.close()
                worker = None
                message = " ".join(str(error).split())
                finding = f"**FAILED** with {type(error).__name__} {message[:200]}"
            print_row([name, finding, f"{time.monotonic() - started:.0f} s"])
    return results


def device_name(device: torch.device) -> str:
    """Return the device in words."""
    if device.type == "cuda":
        return torch.cuda.get_device_name()
    return "the CPU"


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
        os.environ["RUMORSIFT_CACHE"] = folder
        options.folder = Path(folder)
        checks = {name: check for name, check in all_checks(options) if re.search(options.only, name)}
        if not checks:
            parser.error(f"no check's name matches {options.only}")
        print(f"On {device_name(options.device)}:\n")
        print_header(["Check", "Result", "Time"], words=2)
        results = run_all(checks, 60 * options.minutes)

    failed = [name for name in checks if name not in results]
    if not options.only:
        checked_models = {result.model for result in results.values()}
        failed += [f"model {name}" for name in subclasses(PostClassifier) if name not in checked_models]
    if failed:
        sys.exit(f"\nThese did not pass: {', '.join(failed)}.")
    print(f"\nAll {len(results)} checks passed.")


if __name__ == "__main__":
    main()
