"""Time the feature cache beside sentence-transformers on PHEME, with the same model, and print a Markdown table.

Every time includes loading the model; ours also includes writing the cache, which starts empty.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version

import torch
from sentence_transformers import SentenceTransformer

from datamodules.corpora import PHEME
from datamodules.features.encoder import FrozenEncoder, Precision, best_precision
from datamodules.features.pretrained import describe
from datamodules.links import without_links
from datamodules.splits import shuffled


def timed(encode: Callable[[], torch.Tensor]) -> tuple[float, torch.Tensor]:
    """Return the seconds that encoding took, and its ``[N, D]`` vectors."""
    start = time.perf_counter()
    vectors = encode()
    return time.perf_counter() - start, vectors.float().cpu()


def main() -> None:
    """Print the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-mpnet-base-v2")
    parser.add_argument("--posts", type=int, help="a random sample of this many (default: all)")
    options = parser.parse_args()
    posts = PHEME().read(True).posts
    texts = posts.loc[shuffled(posts.index, 0)[: options.posts], "text"].tolist()
    commit, depth, _ = describe(options.encoder, None)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def theirs(texts: list[str]) -> torch.Tensor:
        return SentenceTransformer(options.encoder, device=str(device)).encode(texts, convert_to_tensor=True)

    def ours(texts: list[str], precision: Precision) -> torch.Tensor:
        with tempfile.TemporaryDirectory() as os.environ["RUMORSIFT_CACHE"]:
            frozen = FrozenEncoder(options.encoder, commit, depth, (depth,), precision=precision)
            return frozen(texts, device).columns["pooled"][torch.arange(len(texts))][:, 0]

    theirs(texts[:8]), ours(texts[:8], "float32")  # so that neither pays for downloads and imports
    best = best_precision(device)
    peer_seconds, reference = timed(lambda: theirs(texts))
    rows = {
        f"sentence-transformers {version('sentence-transformers')}, its defaults (float32)": (peer_seconds, reference)
    }
    for precision in dict.fromkeys(("float32", best)):
        rows[f"rumorsift, {precision}, the same texts"] = timed(lambda: ours(texts, precision))  # noqa: B023
    rows[f"rumorsift, its defaults ({best}, each link as one word)"] = timed(
        lambda: ours([without_links(text) for text in texts], best)
    )

    print(f"{len(texts):,} posts, {options.encoder}, {device}.\n")
    print("| Encoding | Seconds | Posts a second | Times as fast | Mean cosine to theirs |\n| --- |" + " ---: |" * 4)
    for name, (seconds, vectors) in rows.items():
        cosine = torch.cosine_similarity(vectors, reference).mean()
        print(f"| {name} | {seconds:.1f} | {len(texts) / seconds:.1f} | {peer_seconds / seconds:.2f} | {cosine:.4f} |")


if __name__ == "__main__":
    main()
