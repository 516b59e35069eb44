"""One process of ``encoding.py``: it does the job in the working folder's ``job.json``.

The peer's own environments also run this file, so each task imports only what it needs.
"""

import json
import os
import platform
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file

NO_TELEMETRY = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
    "CI": "true",  # for releases of OpenVINO that are older than its variable
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
}
EIGHT_BIT_FILES = {"onnx": "onnx/model_int8.onnx", "openvino": "openvino/openvino_model_int8.xml"}
CPU = torch.device("cpu")

Job = dict[str, Any]


def engine_options(backend: str) -> dict[str, Any]:
    """Return what gives a backend the same threads as torch."""
    if backend == "onnx":
        import onnxruntime

        session_options = onnxruntime.SessionOptions()
        session_options.intra_op_num_threads = torch.get_num_threads()
        return {"provider": "CPUExecutionProvider", "session_options": session_options}
    if backend == "openvino":
        return {"ov_config": {"INFERENCE_NUM_THREADS": torch.get_num_threads()}}
    return {}


def onnx_instructions() -> str:
    """Return the name of the peer's 8-bit configuration that suits this CPU."""
    if platform.machine().lower() in ("arm64", "aarch64"):
        return "arm64"
    if torch.cpu._is_vnni_supported():
        return "avx512_vnni"
    if torch.backends.cpu.get_cpu_capability() == "AVX512":
        return "avx512"
    return "avx2"


def quantise_for_openvino(model: Any, job: Job) -> None:
    """Make the static 8-bit export. The peer calibrates it on a data set, so the posts are saved as one."""
    from sentence_transformers import export_static_quantized_openvino_model

    data_set = Path("calibration").absolute()
    data_set.mkdir()
    lines = [json.dumps({"text": job["prompt"] + text}) for text in job["calibration_texts"]]
    (data_set / "train.jsonl").write_text("\n".join(lines))
    export_static_quantized_openvino_model(
        model,
        None,
        job["export"],
        dataset_name=str(data_set),
        dataset_config_name="default",
        dataset_split="train",
        column_name="text",
        file_suffix="int8",
    )


def export(job: Job) -> None:
    """Save the model for one of the peer's backends, and record how long that took."""
    from sentence_transformers import SentenceTransformer, export_dynamic_quantized_onnx_model

    backend = job["backend"]
    SentenceTransformer(job["model"], device="cpu").save_pretrained("weights")  # so that no download is timed
    started = time.perf_counter()
    model_options = engine_options(backend) | {"export": True}
    model = SentenceTransformer("weights", device="cpu", backend=backend, model_kwargs=model_options)
    model.save_pretrained(job["export"])
    if job["precision"] == "int8":
        if backend == "onnx":
            export_dynamic_quantized_onnx_model(model, onnx_instructions(), job["export"], file_suffix="int8")
        else:
            quantise_for_openvino(model, job)
    seconds = time.perf_counter() - started
    Path(job["export"], "export.json").write_text(json.dumps({"seconds": seconds}))


def time_encoder(encode: Callable[[list[str]], torch.Tensor], model: str, texts: list[str]) -> None:
    """Save the texts' ``[N, D]`` vectors, and the seconds that they took."""
    encode(["This pays for the imports."])
    started = time.perf_counter()
    vectors = encode(texts)
    seconds = time.perf_counter() - started
    save_file({"vectors": vectors.float().contiguous()}, "vectors.safetensors")
    Path("result.json").write_text(json.dumps({"model": model, "seconds": seconds}))


def time_peer(job: Job) -> None:
    """Time sentence-transformers, which loads the model at each call."""
    from sentence_transformers import SentenceTransformer

    backend = job["backend"]
    model_options = engine_options(backend)
    if job["precision"] == "bfloat16":
        model_options["dtype"] = torch.bfloat16
    if job["precision"] == "int8":
        model_options["file_name"] = EIGHT_BIT_FILES[backend]
    encoding_options = {"prompt": job["prompt"], "convert_to_tensor": True}
    if "batch_size" in job:
        encoding_options["batch_size"] = job["batch_size"]
    source = job.get("export", job["model"])

    def encode(texts: list[str]) -> torch.Tensor:
        # The model is on the disk by now, and asking the hub about it would count against the peer.
        model = SentenceTransformer(
            source, device="cpu", backend=backend, model_kwargs=dict(model_options), local_files_only=True
        )
        model.max_seq_length = job["max_length"]
        return model.encode(texts, **encoding_options)

    if backend == "torch":
        SentenceTransformer(source, device="cpu")  # which downloads whatever is missing
    time_encoder(encode, job["model"], job["texts"])


def time_rumorsift(job: Job) -> None:
    """Time the kernel detector's encoding, of which the last layer's vectors are kept."""
    from datamodules.features.arithmetic import fastest_arithmetic
    from rumorsift import KernelDetector

    detector = KernelDetector(job["model"], encoder_precision=job["precision"])
    detector.localise("en")
    frozen = detector.featurizers[-1].within(fastest_arithmetic(CPU, detector.suits_eight_bits))

    def encode(texts: list[str]) -> torch.Tensor:
        pooled = frozen(texts, CPU).columns["pooled"]
        return pooled[torch.arange(len(texts))][:, -1]

    time_encoder(encode, frozen.name, job["texts"])


def main() -> None:
    """Do the job."""
    os.environ.update(NO_TELEMETRY)  # before any engine is imported
    os.environ["HF_DATASETS_CACHE"] = str(Path("datasets").absolute())
    job = json.loads(Path("job.json").read_bytes())
    tasks = {"export": export, "peer": time_peer, "rumorsift": time_rumorsift}
    tasks[job["task"]](job)


if __name__ == "__main__":
    main()
