"""Time the encoder on PHEME beside an earlier release's and sentence-transformers, and print a Markdown table.

Each has a process of its own and the same texts, in which every link is one word. Its time includes loading the model
but not the imports. Ours also includes writing the cache, which starts empty.
"""

import argparse
import json
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

import torch
from releases import HERE, add_earlier, seconds_to_run
from safetensors.torch import load_file, save_file

CPU = torch.device("cpu")


def encode(name: str, precision: str) -> None:
    """Encode the working folder's texts as the kernel detector does, or as the peer does, and save the result."""
    if precision == "peer":
        from sentence_transformers import SentenceTransformer

        def vectors(texts: list[str]) -> torch.Tensor:
            return SentenceTransformer(name, device="cpu").encode(texts, convert_to_tensor=True)
    else:
        from rumorsift import KernelDetector

        frozen = KernelDetector(name, encoder_precision=precision).featurizers[-1]

        def vectors(texts: list[str]) -> torch.Tensor:
            return frozen(texts, CPU).columns["pooled"][torch.arange(len(texts))][:, -1]

    vectors(["This pays for the imports."])
    started, result = time.perf_counter(), vectors(json.loads(Path("../texts.json").read_bytes()))
    save_file({"seconds": torch.tensor(time.perf_counter() - started), "vectors": result.float()}, "result")


def main() -> None:
    """Print the table."""
    from datamodules.corpora import PHEME
    from rumorsift_core.language import ENGLISH_ENCODER
    from rumorsift_core.links import without_links
    from rumorsift_core.splits import shuffled

    parser = argparse.ArgumentParser(description=__doc__)
    add_earlier(parser)
    parser.add_argument("--encoder", default=ENGLISH_ENCODER)
    parser.add_argument("--posts", type=int, help="a random sample of this many (default: all)")
    parser.add_argument("--precision", default="auto", help="this release's arithmetic")
    options = parser.parse_args()
    posts = PHEME().read(True).posts
    texts = [without_links(text) for text in posts.loc[shuffled(posts.index, 0)[: options.posts], "text"]]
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

    peer, earlier, _ = results.values()
    centre = peer["vectors"].mean(dim=0)
    print(f"{len(texts):,} posts, {options.encoder}.\n")
    print("| Encoding | Posts a second | Times the earlier release's | Centred cosine: mean | Least |")
    print("| --- |" + " ---: |" * 4)
    for name, own in results.items():
        # The peer's vectors have length 1. Without their centre, any two posts of an event would look alike.
        cosines = torch.cosine_similarity(
            torch.nn.functional.normalize(own["vectors"]) - centre, peer["vectors"] - centre
        )
        speed = f"{len(texts) / own['seconds']:.1f} | {earlier['seconds'] / own['seconds']:.2f}"
        print(f"| {name} | {speed} | {cosines.mean():.4f} | {cosines.min():.4f} |")


if __name__ == "__main__":
    encode(*sys.argv[2:]) if sys.argv[1:2] == ["--encode"] else main()
