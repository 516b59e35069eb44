"""Finding, loading and splitting ``transformers`` encoders."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from datamodules.errors import InputError, require


def _local_first(name: str, load: Callable[..., Any]) -> Any:
    """Call a loader, and let it use the network only if the files are not on this machine."""
    try:
        try:
            return load(local_files_only=True)
        except OSError:
            return load()
    except Exception as error:  # the hub's client and the loaders share no narrower class
        raise InputError(
            f"The encoder {name!r} could not be loaded ({type(error).__name__}). Check the name, or download it "
            "from huggingface.co and give its folder as --model.encoder"
        ) from error


def describe(name: str, revision: str | None) -> tuple[str, int, int]:
    """Return an encoder's exact version (a commit, or a checksum of its folder), its depth and its width."""
    from transformers import AutoConfig

    if Path(name).is_dir():
        checksum = hashlib.sha256()
        for path in sorted(Path(name).iterdir()):
            if path.suffix in {".json", ".txt", ".model", ".safetensors", ".bin"}:
                with path.open("rb") as file:
                    checksum.update(hashlib.file_digest(file, "sha256").digest())
        version = checksum.hexdigest()[:40]
    else:
        path = _local_first(name, lambda **how: hf_hub_download(name, "config.json", revision=revision, **how))
        version = Path(path).parent.name
    config = _local_first(name, lambda **how: AutoConfig.from_pretrained(name, revision=version, **how))
    require(not config.is_encoder_decoder, f"{name!r} has a decoder: choose an encoder such as BERT")
    return version, config.num_hidden_layers, config.hidden_size


def load_tokenizer(name: str, version: str) -> Any:
    """Return the encoder's tokenizer."""
    from transformers import AutoTokenizer

    def load(**how: bool) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(name, revision=version, **how)
        # Without its files, transformers makes a tokenizer that turns every word into [UNK].
        if len(tokenizer) <= len(tokenizer.all_special_tokens):
            raise FileNotFoundError(name)
        return tokenizer

    return _local_first(name, load)


def load_layers(name: str, version: str, start: int | None, stop: int) -> nn.Module:
    """Return the encoder's layers from ``start`` up to ``stop``, in evaluation mode.

    With ``start`` as None the module takes ``input_ids``. Otherwise it takes the output of the layers below as
    ``inputs_embeds``.
    """
    from transformers import AutoModel
    from transformers.utils.logging import set_tqdm_hook

    set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    model, loading = _local_first(
        name,
        lambda **how: AutoModel.from_pretrained(
            name, revision=version, dtype=torch.float32, output_loading_info=True, **how
        ),
    )
    missing = [key for key in loading["missing_keys"] if "pooler" not in key]
    require(not missing, f"The encoder {name!r} lacks {len(missing)} of its weights")
    if hasattr(model, "pooler"):
        model.pooler = None  # never read, and often not among the saved weights
    if start is None and stop == model.config.num_hidden_layers:
        return model

    probe = torch.arange(5, 9)[None]
    with torch.no_grad():
        states = model(input_ids=probe, output_hidden_states=True).hidden_states
        for module in model.modules():
            if isinstance(module, nn.ModuleList) and len(module) == model.config.num_hidden_layers:
                del module[stop:]
                del module[: start or 0]
                break
        if start is not None:
            model.embeddings = _PassThrough()
        output = model(input_ids=probe) if start is None else model(inputs_embeds=states[start])
    require(
        torch.allclose(output.last_hidden_state, states[stop], atol=1e-3),
        f"The encoder {name!r} cannot be cut between its layers: freeze or train all of it",
    )
    return model


class _PassThrough(nn.Module):
    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Tensor:
        return inputs_embeds
