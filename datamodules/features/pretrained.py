"""Finding, loading and splitting ``transformers`` encoders."""

import copy
import hashlib
import json
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn

from rumorsift_core.errors import InputError, require
from rumorsift_core.options import option
from rumorsift_core.storage import Stamp, cache_folder, replacing, stamp_of

MODEL_FILES = {".json", ".txt", ".model", ".codes", ".safetensors", ".bin"}
POSITION_TABLES = ("position_embeddings", "embed_positions", "wpe")
FETCH_GPU_CODE = ("mra", "rwkv", "yoso")
"""These architectures download a kernel wherever there is CUDA, whatever they are told."""


def local_first(name: str, load: Callable[..., Any]) -> Any:
    """Call a loader, and let it use the network only if the files on this machine are not enough."""
    with suppress(Exception):  # a missing file can be any error, depending on the architecture
        return load(local_files_only=True)
    with explained(name):
        return load()


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turn any failure to load this encoder into one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the hub's client and the loaders share no narrower class
        raise InputError(f"The encoder {name!r} {_why(error)}") from error


def _why(error: Exception) -> str:
    """Say what a loader's failure means, and what to do."""
    if isinstance(error, ImportError):
        first_sentence = str(error).strip().partition(". ")[0]
        return f"needs a package that is not installed: {first_sentence}"
    if "pip install tiktoken" in str(error):  # transformers tries this last, on any vocabulary that it cannot read
        if find_spec("sentencepiece"):
            return "needs a package that is not installed: pip install tiktoken"
        return "needs a package that is not installed: pip install sentencepiece protobuf"
    if "trust_remote_code" in str(error):
        return "comes with code of its own, which rumorsift does not run: choose another"
    return (
        f"could not be loaded ({type(error).__name__}). Check the name. Without a network, run lightning fetch "
        f"beforehand, or download it from huggingface.co and give its folder as {option('model.encoder')}"
    )


def _pretrained(kind: Any, name: str, version: str, **options: Any) -> Any:
    return kind.from_pretrained(name, revision=version, trust_remote_code=False, **options)


def _config(name: str, version: str) -> Any:
    from transformers import AutoConfig

    # A config may ask for an attention whose code is on the hub.
    return local_first(name, partial(_pretrained, AutoConfig, name, version, attn_implementation=None))


def describe(name: str, revision: str | None) -> tuple[str, int, int]:
    """Return an encoder's exact version (a commit, or a checksum of its folder), its depth and its width."""
    if Path(name).is_dir():
        version = _folder_checksum(Path(name))
    else:
        config_path = local_first(name, partial(hf_hub_download, name, "config.json", revision=revision))
        version = Path(config_path).parent.name
    kind, depth, width = _architecture(name, version)
    require(
        not (kind in FETCH_GPU_CODE and torch.cuda.is_available()),
        f"On a GPU, {name!r} would download code and run it: choose another encoder",
    )
    return version, depth, width


def _folder_checksum(folder: Path) -> str:
    checksum = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in MODEL_FILES:
            checksum.update(_file_digest(path.absolute(), stamp_of(path)))
    return checksum.hexdigest()[:40]


@cache  # a run makes its encoder's description several times, and the weights are large
def _file_digest(path: Path, _stamp: Stamp) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _architecture(name: str, version: str) -> tuple[str, int, int]:
    """Return an encoder's kind, depth and width. They are cached, so a run with no new text needs no transformers."""
    path = cache_folder() / f"encoder-{version}.json"
    with suppress(OSError, ValueError):
        match json.loads(path.read_bytes()):
            case [str(kind), int(depth), int(width)]:
                return kind, depth, width
    config = _config(name, version)
    require(not config.is_encoder_decoder, f"{name!r} has a decoder: choose an encoder such as BERT")
    architecture = (config.model_type, config.num_hidden_layers, config.hidden_size)
    with suppress(OSError), replacing(path) as draft:  # a cache may be shared, and read-only
        draft.write_text(json.dumps(architecture))
    return architecture


def load_tokenizer(name: str, version: str) -> Any:
    """Return the encoder's tokenizer."""
    from transformers import AutoTokenizer

    def load(**options: bool) -> Any:
        tokenizer = _pretrained(AutoTokenizer, name, version, **options)
        require(
            _knows_words(tokenizer),
            f"The encoder {name!r} could not be loaded: its tokenizer lacks its vocabulary. Download all of its "
            f"files from huggingface.co, and give their folder as {option('model.encoder')}",
        )
        if getattr(tokenizer, "normalization", False) and not getattr(tokenizer, "demojizer", True):
            raise ImportError("pip install emoji")  # BERTweet would go on, and read every emoji as unknown
        return tokenizer

    return local_first(name, load)


def _knows_words(tokenizer: Any) -> bool:
    """Without its files, transformers makes a tokenizer of special tokens and marks, to which every word is unknown."""
    vocabulary = tokenizer.get_vocab().keys() - tokenizer.get_added_vocab().keys()
    return any(token.lstrip("\u2581").isalpha() for token in vocabulary)


def positions(name: str, version: str) -> float:
    """Return how many tokens the encoder has positions for. Relative and rotary ones need no table, so have no end."""
    from transformers import AutoModel

    config = _config(name, version)
    with explained(name), torch.device("meta"):  # its shapes alone
        model = AutoModel.from_config(config, trust_remote_code=False)
    limits = []
    for path, table in model.named_modules():
        if path.endswith(POSITION_TABLES) and hasattr(table, "weight"):
            usable_positions = len(table.weight)
            padding = getattr(table, "padding_idx", None)
            if padding is not None:  # RoBERTa's positions start after this one
                usable_positions -= padding + 1
            limits.append(usable_positions)
            limits.append(config.max_position_embeddings)
    return min(limits, default=math.inf)


def load_layers(name: str, version: str, start: int | None) -> nn.Module:
    """Return the encoder's layers from ``start`` on, in evaluation mode.

    With ``start`` as None the module takes ``input_ids``. Otherwise it takes the output of the layers below as
    ``inputs_embeds``.
    """
    model = load_model(name, version)
    if start is not None:
        is_cut = _cut(model, start, model.config.num_hidden_layers)
        require(is_cut, f"The encoder {name!r} cannot be cut between its layers: freeze or train all of it")
    return model


def lower_layers(model: Any, depth: int) -> nn.Module:
    """Return a model that shares this one's weights and stops at that depth. One that cannot be cut is left whole."""
    if depth == model.config.num_hidden_layers:
        return model
    # deepcopy takes these for copied already, so it copies only the modules that hold other modules.
    leaves = [module for module in model.modules() if not list(module.children())]
    shared_parts = {id(part): part for part in [*leaves, *model.parameters(), *model.buffers()]}
    lower_model = copy.deepcopy(model, shared_parts)
    if _cut(lower_model, None, depth):
        return lower_model
    return model


def load_model(name: str, version: str) -> Any:
    """Return the whole encoder, in float32 and in evaluation mode."""
    from transformers import AutoModel

    model, loading = _load_weights(AutoModel, name, version, _config(name, version))
    missing = [key for key in loading["missing_keys"] if "pooler" not in key]
    require(not missing, f"The encoder {name!r} lacks {len(missing)} of its weights")
    if hasattr(model, "pooler"):
        model.pooler = None  # never read, and often not among the saved weights
    return model


def load_classifier(name: str, version: str, classes: Sequence[str]) -> Any:
    """Return the encoder under the untrained head that ``transformers`` has for its kind."""
    from transformers import AutoModelForSequenceClassification, logging

    config = _config(name, version)
    config.id2label = dict(enumerate(classes))
    config.label2id = {label: place for place, label in enumerate(classes)}
    config.problem_type = "single_label_classification"
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()  # or it would warn that the head is new
    try:
        model, _ = _load_weights(
            AutoModelForSequenceClassification, name, version, config, ignore_mismatched_sizes=True
        )
    finally:
        logging.set_verbosity(verbosity)
    return model


def _load_weights(kind: Any, name: str, version: str, config: Any, **options: Any) -> tuple[Any, dict[str, Any]]:
    """Return a model of that kind, and transformers' account of which weights it found."""
    from transformers.utils.logging import set_tqdm_hook

    set_tqdm_hook(_hidden_bar)
    load = partial(
        _pretrained,
        kind,
        name,
        version,
        config=config,
        dtype=torch.float32,
        output_loading_info=True,
        # Left to itself, transformers swaps layers for code from the hub at each change between training and scoring.
        use_kernels=False,
        **options,
    )
    return local_first(name, load)


def _hidden_bar(make_bar: Callable[..., Any], arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    options = options | {"disable": True}
    return make_bar(*arguments, **options)


@torch.no_grad()
def _cut(model: Any, start: int | None, stop: int) -> bool:
    """Remove the layers outside ``start`` to ``stop``. Return whether the others still give what they gave."""
    probe = torch.arange(5, 9)[None].to(model.device)
    depth = model.config.num_hidden_layers
    first_layer = start or 0
    states = hidden_states(model, input_ids=probe)
    if stop < depth:
        _remove_final_norm(model, probe)
    for module in model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == depth:
            del module[stop:]
            del module[:first_layer]
            break
    inputs = {"input_ids": probe}
    if start is not None:
        model.embeddings = _PassThrough()
        if hasattr(model, "embeddings_project"):  # ELECTRA's, which the cached vectors have been through
            del model.embeddings_project
        inputs = {"inputs_embeds": states[start]}
    try:
        output = hidden_states(model, **inputs)[stop - first_layer]
    except (IndexError, RuntimeError):  # XLM counts its layers by its config, and ALBERT widens its embeddings
        return False
    return torch.allclose(output, states[stop], atol=1e-3)


def hidden_states(model: nn.Module, **inputs: Tensor) -> Sequence[Tensor]:
    """Return the input of the model's first layer and then the output of each, all ``[B, T, D]``."""
    output = model(**inputs, output_hidden_states=True)
    if not output.hidden_states:  # the embeddings alone have none
        return [output.last_hidden_state]
    return output.hidden_states


def _remove_final_norm(model: nn.Module, probe: Tensor) -> None:
    """Some encoders, such as ModernBERT, end with a norm that is outside their layers and meant for the last alone."""
    outputs: dict[nn.Module, Tensor] = {}

    def record(norm: nn.Module, _: Any, output: Tensor) -> None:
        outputs[norm] = output

    norms = _norms_outside_layers(model)
    with ExitStack() as hooks:
        for norm in norms.values():
            hooks.enter_context(norm.register_forward_hook(record))
        last_state = model(input_ids=probe).last_hidden_state
    for name, norm in norms.items():
        if outputs.get(norm) is last_state:
            model.set_submodule(name, nn.Identity())


def _norms_outside_layers(model: nn.Module) -> dict[str, nn.Module]:
    in_layers: set[nn.Module] = set()
    for module in model.modules():
        if isinstance(module, nn.ModuleList):
            in_layers.update(module.modules())
    norms = {}
    for name, module in model.named_modules():
        if "Norm" in type(module).__name__ and module not in in_layers:
            norms[name] = module
    return norms


class _PassThrough(nn.Module):
    def forward(self, *by_position: Any, inputs_embeds: Tensor | None = None, **_: Any) -> Tensor:
        if inputs_embeds is None:  # DistilBERT gives them after the ids
            return by_position[1]
        return inputs_embeds
