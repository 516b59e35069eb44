"""Time the encoder on PHEME beside an earlier release's and sentence-transformers, and print a Markdown table.

Each has a process of its own and the same texts, in which every link is one word. Its time includes loading the model
but not the imports. Ours also includes writing the cache, which starts empty.
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from markdown_tables import print_header, print_row
from releases import HERE, add_earlier, seconds_to_run
from safetensors.torch import load_file, save_file

# The project is imported inside the functions, since an earlier release and the peer also run this file.

CPU = torch.device("cpu")
Encoder = Callable[[list[str]], torch.Tensor]


def peer_encoder(name: str) -> Encoder:
    """Return sentence-transformers' encoding, which loads the model at each call."""
    from sentence_transformers import SentenceTransformer

    def vectors(texts: list[str]) -> torch.Tensor:
        return SentenceTransformer(name, device="cpu").encode(texts, convert_to_tensor=True)

    return vectors


def detector_encoder(name: str, precision: Any) -> Encoder:
    """Return the kernel detector's encoding, of which the last layer's ``[N, D]`` vectors are kept."""
    from rumorsift import KernelDetector

    frozen = KernelDetector(name, encoder_precision=precision).featurizers[-1]

    def vectors(texts: list[str]) -> torch.Tensor:
        pooled = frozen(texts, CPU).columns["pooled"]
        return pooled[torch.arange(len(texts))][:, -1]

    return vectors


def encode(name: str, precision: str) -> None:
    """Encode the working folder's texts as the kernel detector does, or as the peer does, and save the result."""
    if precision == "peer":
        encoder = peer_encoder(name)
    else:
        encoder = detector_encoder(name, precision)
    encoder(["This pays for the imports."])
    started = time.perf_counter()
    vectors = encoder(json.loads(Path("../texts.json").read_bytes()))
    seconds = time.perf_counter() - started
    save_file({"seconds": torch.tensor(seconds), "vectors": vectors.float()}, "result")


def sample_texts(count: int | None) -> list[str]:
    """Return a random sample of PHEME's texts, in which every link is one word."""
    from datamodules.corpora import PHEME
    from rumorsift_core.links import without_links
    from rumorsift_core.splits import shuffled

    posts = PHEME().read(True).posts
    ids = shuffled(posts.index, 0)[:count]
    return [without_links(text) for text in posts.loc[ids, "text"]]


def report(results: dict[str, dict[str, torch.Tensor]], count: int) -> None:
    """Print each result's speed beside the earlier release's, and its likeness to the peer's vectors."""
    peer, earlier, _ = results.values()
    peer_vectors = torch.nn.functional.normalize(peer["vectors"])
    # Unless their centre is subtracted, any two posts of an event look alike.
    centre = peer_vectors.mean(dim=0)
    print_header(["Encoding", "Posts a second", "Times the earlier release's", "Centred cosine: mean", "Least"])
    for name, result in results.items():
        vectors = torch.nn.functional.normalize(result["vectors"])
        cosines = torch.cosine_similarity(vectors - centre, peer_vectors - centre)
        speed = count / result["seconds"]
        ratio = earlier["seconds"] / result["seconds"]
        print_row([name, f"{speed:.1f}", f"{ratio:.2f}", f"{cosines.mean():.4f}", f"{cosines.min():.4f}"])


def main() -> None:
    """Print the table."""
    from rumorsift_core.language import ENGLISH_ENCODER

    parser = argparse.ArgumentParser(description=__doc__)
    add_earlier(parser)
    parser.add_argument("--encoder", default=ENGLISH_ENCODER)
    parser.add_argument("--posts", type=int, help="a random sample of this many (default: all)")
    parser.add_argument("--precision", default="auto", help="this release's arithmetic")
    options = parser.parse_args()

    texts = sample_texts(options.posts)
    ways = {
        f"sentence-transformers {version('sentence-transformers')}": (HERE, "peer"),
        "The earlier release": (options.earlier, "auto"),
        "This release": (HERE, options.precision),
    }
    results = {}
    with tempfile.TemporaryDirectory() as root:
        Path(root, "texts.json").write_text(json.dumps(texts))
        for name, (checkout, precision) in ways.items():
            folder = Path(tempfile.mkdtemp(dir=root))
            seconds_to_run(checkout, folder, __file__, "--encode", options.encoder, precision)
            results[name] = load_file(folder / "result")

    print(f"{len(texts):,} posts, {options.encoder}.\n")
    report(results, len(texts))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--encode"]:
        encode(*sys.argv[2:])
    else:
        main()
