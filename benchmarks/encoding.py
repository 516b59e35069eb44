"""Time the default encoder on PHEME beside sentence-transformers, and print a Markdown table.

Each has a process of its own and the same texts, in which every link is one word. Its time includes loading the model,
but neither the imports nor the export. Ours also includes writing the cache, which starts empty. The peer runs our
model, with our prompt and our limit on tokens: with its defaults, and at each of its fast settings for a CPU.

The peer's ONNX and OpenVINO backends need older versions of transformers than we do, so each has its own environment:

    python -m venv ../onnx
    ../onnx/bin/pip install "sentence-transformers[onnx]==5.7.0" "transformers==4.57.6"
    python -m venv ../openvino
    ../openvino/bin/pip install "sentence-transformers[openvino]" datasets
    python benchmarks/encoding.py --onnx ../onnx/bin/python --openvino ../openvino/bin/python

A backend that is not installed is skipped. The telemetry of ONNX Runtime and OpenVINO is switched off.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch
from markdown_tables import print_header, print_row
from processes import seconds_to_run
from safetensors.torch import load_file

from datamodules.corpora import PHEME
from rumorsift import KernelDetector
from rumorsift_core.language import QUICK_ENGLISH_ENCODER
from rumorsift_core.links import without_links
from rumorsift_core.splits import shuffled
from rumorsift_core.storage import cache_folder

WORKER = Path(__file__).with_name("encoding_worker.py")
CALIBRATION_POSTS = 300
"""The peer's static export draws its sample from this many."""
BACKEND_PACKAGES = {
    "torch": ["sentence-transformers"],
    "onnx": ["sentence-transformers", "optimum-onnx", "onnxruntime"],
    "openvino": ["sentence-transformers", "optimum-intel", "openvino", "nncf", "datasets"],
}


class PeerSetting(NamedTuple):
    """One way to run sentence-transformers."""

    name: str
    backend: str
    precision: str
    """With ``default``, the backend chooses."""


DEFAULTS = PeerSetting("sentence-transformers, its defaults", "torch", "default")
PEER_SETTINGS = [
    DEFAULTS,
    PeerSetting("sentence-transformers, bfloat16", "torch", "bfloat16"),
    PeerSetting("sentence-transformers, ONNX", "onnx", "default"),
    PeerSetting("sentence-transformers, ONNX in 8 bits", "onnx", "int8"),
    PeerSetting("sentence-transformers, OpenVINO", "openvino", "default"),
    PeerSetting("sentence-transformers, OpenVINO in 8 bits", "openvino", "int8"),
]


class Timing(NamedTuple):
    """What one process measured, with its ``[N, D]`` vectors."""

    model: str
    seconds: float
    vectors: torch.Tensor
    export_seconds: float | None


def sample_texts(count: int | None) -> tuple[list[str], list[str]]:
    """Return random texts of PHEME to time, and others to calibrate on. In both, every link is one word."""
    posts = PHEME().read(True).posts
    ids = shuffled(posts.index, 0)
    texts = [without_links(text) for text in posts.loc[ids, "text"]]
    return texts[:-CALIBRATION_POSTS][:count], texts[-CALIBRATION_POSTS:]


def run_worker(root: Path, job: dict[str, Any], python: str = sys.executable) -> Path:
    """Do a job in a process of its own, and return the folder that it worked in."""
    folder = Path(tempfile.mkdtemp(dir=root))
    (folder / "job.json").write_text(json.dumps(job))
    seconds_to_run(folder, WORKER, python=python)
    return folder


def read_timing(folder: Path, export_seconds: float | None = None) -> Timing:
    """Return what a worker left in its folder."""
    result = json.loads((folder / "result.json").read_bytes())
    vectors = load_file(folder / "vectors.safetensors")["vectors"]
    return Timing(result["model"], result["seconds"], vectors, export_seconds)


def installed_versions(python: str, packages: list[str]) -> str | None:
    """Return the versions that a Python has of these packages, or None if it lacks one. It imports none of them."""
    program = "import sys, importlib.metadata as m; print(*(f'{n} {m.version(n)}' for n in sys.argv[1:]), sep=', ')"
    command = [python, "-E", "-c", program, *packages]  # like the workers, it ignores the caller's PYTHONPATH
    try:
        answer = subprocess.run(command, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return answer.stdout.strip()


def installed_backends(options: argparse.Namespace) -> dict[str, str]:
    """Return the Python of each of the peer's backends that is installed, and print a line on every backend."""
    pythons = {"torch": options.torch, "onnx": options.onnx, "openvino": options.openvino}
    installed = {}
    for backend, python in pythons.items():
        packages = BACKEND_PACKAGES[backend]
        versions = installed_versions(python, packages)
        if versions is None:
            print(f"- The peer's {backend} backend is skipped, since {python} lacks one of {', '.join(packages)}.")
        else:
            print(f"- The peer's {backend} backend has {versions}.")
            installed[backend] = python
    return installed


def time_peer(root: Path, job: dict[str, Any], python: str, exports: Path) -> Timing:
    """Time one of the peer's settings, after making its export if it needs one and no earlier run has made it."""
    if job["backend"] == "torch":
        return read_timing(run_worker(root, job | {"task": "peer"}, python=python))
    export = exports / job["model"].replace("/", "--") / f"{job['backend']}-{job['precision']}"
    job = job | {"export": str(export)}
    record = export / "export.json"  # it is written last, so an export that was cut short is made again
    if not record.exists():
        run_worker(root, job | {"task": "export"}, python=python)
    export_seconds = json.loads(record.read_bytes())["seconds"]
    return read_timing(run_worker(root, job | {"task": "peer"}, python=python), export_seconds)


def centred_cosines(vectors: torch.Tensor, exact_vectors: torch.Tensor) -> torch.Tensor:
    """Return the ``[N]`` cosines about the centre, since without it any two posts of an event look alike."""
    vectors = torch.nn.functional.normalize(vectors)
    exact_vectors = torch.nn.functional.normalize(exact_vectors)
    centre = exact_vectors.mean(dim=0)
    return torch.cosine_similarity(vectors - centre, exact_vectors - centre)


def report(name: str, timing: Timing, defaults: Timing | None) -> None:
    """Print a row: the speed beside the peer's defaults, and the likeness to its float32 vectors."""
    ratio = "-"
    mean_cosine = "-"
    least_cosine = "-"
    export_seconds = "-"
    if defaults is not None:
        ratio = f"{defaults.seconds / timing.seconds:.2f}"
        if timing.model == defaults.model:
            cosines = centred_cosines(timing.vectors, defaults.vectors)
            mean_cosine = f"{cosines.mean():.4f}"
            least_cosine = f"{cosines.min():.4f}"
    if timing.export_seconds is not None:
        export_seconds = f"{timing.export_seconds:.0f}"
    speed = len(timing.vectors) / timing.seconds
    print_row([name, Path(timing.model).name, f"{speed:.1f}", ratio, mean_cosine, least_cosine, export_seconds])


def python_path(name: str) -> str:
    """Return a Python's path as it holds from any folder. A link is not followed, or it would leave its environment."""
    return str(Path(shutil.which(name) or name).absolute())


def parse_options() -> argparse.Namespace:
    """Return the command line's options."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--encoder", default=QUICK_ENGLISH_ENCODER, help="our model, and the peer's")
    parser.add_argument("--posts", type=int, help="a random sample of this many (default: all but those to calibrate)")
    parser.add_argument("--precision", default="auto", help="our arithmetic")
    parser.add_argument("--batch-size", type=int, default=16, help="of the peer's fast settings")
    parser.add_argument("--torch", type=python_path, default=sys.executable, help="the Python of the torch backend")
    parser.add_argument("--onnx", type=python_path, default=sys.executable, help="that of the ONNX backend")
    parser.add_argument("--openvino", type=python_path, default=sys.executable, help="that of the OpenVINO backend")
    parser.add_argument("--exports", type=Path, default=cache_folder() / "peer-exports", help="where they are kept")
    return parser.parse_args()


def main() -> None:
    """Print the table."""
    options = parse_options()
    texts, calibration_texts = sample_texts(options.posts)
    frozen = KernelDetector(options.encoder).featurizers[-1]
    prompt = frozen.prompt
    print(f"{len(texts):,} posts, with the prompt {prompt!r} and up to {frozen.max_length} tokens.\n")
    pythons = installed_backends(options)
    print()
    figures = ["Posts a second", "Times the peer's defaults", "Centred cosine: mean", "Least", "Seconds to export"]
    print_header(["Encoding", "Model", *figures], words=2)

    peer_job = {
        "texts": texts,
        "calibration_texts": calibration_texts,
        "model": frozen.name,
        "prompt": prompt,
        "max_length": frozen.max_length,
    }
    defaults = None
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for setting in PEER_SETTINGS:
            if setting.backend not in pythons:
                continue
            job = peer_job | {"backend": setting.backend, "precision": setting.precision}
            if setting != DEFAULTS:
                job["batch_size"] = options.batch_size
            timing = time_peer(root, job, pythons[setting.backend], options.exports.absolute())
            if setting == DEFAULTS:
                defaults = timing
            report(setting.name, timing, defaults)

        job = {"task": "rumorsift", "texts": texts, "model": frozen.name, "precision": options.precision}
        report("rumorsift", read_timing(run_worker(root, job)), defaults)


if __name__ == "__main__":
    main()
