"""Low-rank adapters (LoRA; Hu et al., 2022), which train in place of an encoder's own weights."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

DROPOUT = 0.1


def add_adapters(layers: nn.Module, rank: int) -> None:
    """Give every linear layer an adapter, and freeze the rest. Only the adapters are then saved and loaded."""
    from peft import LoraConfig, inject_adapter_in_model  # here, since it takes seconds

    config = LoraConfig(r=rank, lora_alpha=2 * rank, lora_dropout=DROPOUT, target_modules="all-linear")
    inject_adapter_in_model(config, layers)
    layers.register_state_dict_post_hook(_leave_out_frozen)
    layers.register_load_state_dict_pre_hook(_put_back_frozen)


def merged_weights(layers: nn.Module) -> dict[str, Tensor]:
    """Return the layers' weights with any adapters added in, under the names that they had without those."""
    weights: dict[str, Tensor] = {}
    for name, weight in _frozen_weights(layers, "").items():
        weights[name.replace(".base_layer.", ".")] = weight
    adapted: dict[str, Any] = {name: layer for name, layer in layers.named_modules() if hasattr(layer, "lora_A")}
    for name, layer in adapted.items():
        weights[f"{name}.weight"] = layer.base_layer.weight + layer.get_delta_weight("default")
    return weights


def encoder_rate(settings: Mapping[str, Any]) -> float:
    """Return the learning rate of what trains in a model's encoder. Adapters need a far higher one than layers."""
    if settings["lora_rank"]:
        return settings["lora_learning_rate"]
    return settings["encoder_learning_rate"]


def _frozen_weights(layers: nn.Module, prefix: str) -> dict[str, Tensor]:
    weights = layers.named_parameters(remove_duplicate=False)
    return {prefix + name: weight for name, weight in weights if "lora_" not in name}


def _leave_out_frozen(layers: nn.Module, state: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in _frozen_weights(layers, prefix):
        del state[name]


def _put_back_frozen(layers: nn.Module, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    state.update(_frozen_weights(layers, prefix))
