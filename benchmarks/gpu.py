"""The GPU path: its results against the CPU's, and its speed beside sentence-transformers and small-text.

``--device cpu --posts 200`` tries the script itself on a machine with no GPU.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from small_text import TransformerBasedClassification, TransformerModelArguments, TransformersDataset
from small_text.integrations.pytorch.query_strategies import BADGE as PeerBADGE  # noqa: N811
from small_text.query_strategies import greedy_coreset
from torch.nn import functional as F
from transformers import AutoTokenizer

from datamodules.corpora import PHEME
from datamodules.features.encoder import Encoding
from datamodules.language import ENGLISH_ENCODER
from lightning_modules.layers.encoder import TextEncoder
from rumorsift import BADGE, CoreSet, Detector, Pool, console
from rumorsift.cli.experiment import Experiment
from rumorsift.cli.init import packaged_configs
from rumorsift.cli.settings import Settings

MODELS = [["demo"], ["demo", "--model.trainable_layers=2"], ["kernel"], ["ensemble"], ["paper/eddfn"], ["paper/findcl"]]
EPOCHS, BATCH, PICKS = 3, 32, 100


def timed(work: Callable[[], Any]) -> tuple[Any, float]:
    """Return the work's result and its seconds, with the device's queue drained."""
    started, result = time.perf_counter(), work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return result, time.perf_counter() - started


def encoding(name: str, texts: list[str], device: torch.device) -> tuple[float, float]:
    """Check a sample against the CPU in float32. Return our seconds and theirs, both after a warm-up."""

    def vectors(encoder: Encoding, some: list[str]) -> torch.Tensor:
        return encoder(some).columns["pooled"][torch.arange(len(some))][:, 0].float()

    ours = Encoding(TextEncoder(name, None, [1.0]).frozen, device, store=False)
    exact = Encoding(TextEncoder(name, None, [1.0], precision="float32").frozen, torch.device("cpu"), store=False)
    likeness = F.cosine_similarity(vectors(ours, texts[:100]), vectors(exact, texts[:100])).min()
    print(f"Encoding: the least cosine with the CPU's vectors is {likeness:.4f}.")
    assert likeness > 0.99
    theirs = SentenceTransformer(name, device=str(device))
    theirs.encode(texts[:100])
    return timed(lambda: vectors(ours, texts))[1], timed(lambda: theirs.encode(texts))[1]


def fine_tuning(name: str, labels: int, device: torch.device, folder: Path) -> tuple[float, float]:
    """Time a round of each: fit the whole encoder, then score the test posts and the pool. Check the scores too."""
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
    check_scores(run)
    with run.folder.reading() as ledger:
        ours, known, texts = ledger.last_round()["seconds"], ledger.labels(), run.data.posts["text"]

    def data_set(ids: list[str]) -> TransformersDataset:
        targets = np.array([known.get(id_) == "rumour" for id_ in ids], dtype=int)
        tokenizer = AutoTokenizer.from_pretrained(name)
        return TransformersDataset.from_arrays(
            texts[ids].tolist(), targets, tokenizer, target_labels=np.arange(2), max_length=64
        )

    train, rest = data_set(list(known)), data_set([id_ for id_ in texts.index if id_ not in known])
    options = {"num_epochs": EPOCHS, "device": str(device), "cache_dir": str(folder)}

    def theirs() -> None:
        TransformerBasedClassification(
            TransformerModelArguments(name, train_batch_size=BATCH, predict_batch_size=4 * BATCH), 2, **options
        ).fit(train).predict_proba(rest)

    return ours, min(timed(theirs)[1] for _ in range(2 if device.type == "cuda" else 1))


def every_model(name: str, device: torch.device, folder: Path) -> None:
    """Check that each kind of model gets through two rounds on the device, and scores as it does on the CPU."""
    common = [
        "--data=Demo",
        f"--model.encoder={name}",
        f"--trainer.accelerator={device.type}",
        "--trainer.max_epochs=1",
    ]
    common += ["--active.initial=20", "--active.step=10", "--active.budget=30", "--energy.track=false"]
    for config, *more in MODELS:
        run = Experiment(
            Settings([f"--config={packaged_configs() / config}.yaml", *common, *more]), root=folder, say=lambda _: None
        )
        run.fit()
        check_scores(run)


def check_scores(run: Experiment) -> None:
    """Compare a run's last predictions with those of its saved model on the CPU."""
    with run.folder.reading() as ledger:
        rows = [row for _, row in ledger.predictions(ledger.round_count() - 1)][:100]
    on_cpu = Detector.load(run.folder.path).predict(run.data.posts.loc[[row.id for row in rows], "text"])
    gap = abs(on_cpu.iloc[:, 1:].to_numpy() - [row.probabilities for row in rows]).max()
    print(f"{type(run.model).__name__}: the greatest gap from the CPU's probabilities is {gap:.4f}.")
    assert gap < 0.1


def queries(size: int, device: torch.device) -> dict[str, tuple[float, float]]:
    """Time core-set and BADGE on synthetic 768-wide vectors, and check that the picks are the CPU's."""
    torch.manual_seed(0)
    vectors, probabilities = torch.randn(size + 500, 768), torch.randn(size, 2).softmax(dim=1)

    def picks(strategy: Any, where: torch.device) -> list[int]:
        signals = {"embeddings": vectors[:size], "labelled_embeddings": vectors[size:], "probabilities": probabilities}
        pool = Pool(size, **{name: values.to(where) for name, values in signals.items()})
        return strategy.query(pool, PICKS, torch.Generator().manual_seed(0)).tolist()

    peers = {
        "core-set": (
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
    times = {}
    for name, (strategy, theirs) in peers.items():
        assert picks(strategy, device) == picks(strategy, torch.device("cpu")), f"{name} picks other posts on the CPU"
        times[f"{name}, {size:,} posts"] = timed(lambda own=strategy: picks(own, device))[1], timed(theirs)[1]
    return times


def main() -> None:
    """Print the checks and a Markdown table. A check that fails ends it with an error."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cuda")
    parser.add_argument("--encoder", default=ENGLISH_ENCODER)
    parser.add_argument("--posts", type=int, default=5000, help="posts to encode and to query; a tenth are labelled")
    options = parser.parse_args()
    if options.device.type == "cuda" and not torch.cuda.is_available():
        parser.error("there is no CUDA GPU here")
    console.prepare()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RUMORSIFT_CACHE"] = folder
        texts, labels = PHEME().read(True).posts["text"].tolist()[: options.posts], options.posts // 10
        rows = {f"encoding, {len(texts):,} posts": encoding(options.encoder, texts, options.device)}
        rows[f"a fine-tuning round, {labels} labels"] = fine_tuning(
            options.encoder, labels, options.device, Path(folder)
        )
        every_model(options.encoder, options.device, Path(folder))
        rows |= queries(options.posts, options.device)
    print(f"\nOn {torch.cuda.get_device_name() if options.device.type == 'cuda' else 'the CPU'}:\n")
    print("| Work | rumorsift | Peer | Times as fast |\n| --- | ---: | ---: | ---: |")
    for name, (ours, theirs) in rows.items():
        print(f"| {name} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f} |")


if __name__ == "__main__":
    main()
