"""Putting an encoder that a run has fine-tuned into the classifier that ``transformers`` has for its kind."""

import re
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.features.pretrained import load_classifier, load_tokenizer
from lightning_modules.layers.adapters import merged_weights
from lightning_modules.layers.encoder import TextEncoder
from rumorsift_core.links import LINK

NEARLY_LINEAR = 0.1
"""A head's inner layers pass their input on at this scale, at which a tanh hardly bends it."""


@torch.no_grad()
def classifier_of(encoder: TextEncoder, classes: list[str]) -> Any:
    """Return a classifier with the encoder's trained layers, whose last layer has yet to be fitted."""
    classifier = load_classifier(encoder.name, encoder.version, classes)
    body = classifier.base_model
    weights = dict(body.named_parameters())
    words = body.get_input_embeddings().weight
    for name, trained in _trained_weights(encoder).items():
        # The rows that training has moved would list the labelled posts' words.
        if weights[name] is not words:
            weights[name].copy_(trained)

    for name, layer in classifier.named_modules():
        is_of_head = "pooler" in name or not name.startswith(f"{classifier.base_model_prefix}.")
        if isinstance(layer, nn.Linear) and is_of_head:
            nn.init.eye_(layer.weight).mul_(NEARLY_LINEAR)
    return classifier


def tokenizer_of(encoder: TextEncoder, keep_links: bool) -> Any:
    """Return a tokenizer that by itself adds the prompt, reads a link as one word, and knows the run's limit."""
    from tokenizers import Regex, normalizers
    from transformers import PreTrainedTokenizerFast

    frozen = encoder.frozen
    tokenizer = load_tokenizer(encoder.name, encoder.version)
    tokenizer.model_max_length = frozen.max_length
    if not tokenizer.is_fast:  # one that is written in Python takes no rules
        return tokenizer

    backend = tokenizer.backend_tokenizer
    rules: list[Any] = []
    if not keep_links:
        rules.append(normalizers.Replace(Regex(f"(?i){LINK.pattern}"), "http "))
        rules.append(normalizers.Replace(Regex(r"\s+"), " "))
        rules.append(normalizers.Strip())
    if frozen.prompt:
        rules.append(normalizers.Prepend(frozen.prompt))
    if backend.normalizer:
        rules.append(backend.normalizer)
    backend.normalizer = normalizers.Sequence(rules)
    # A tokenizer's own class would make its rules anew when it is loaded.
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_max_length=frozen.max_length,
        model_input_names=["input_ids", "attention_mask"],
        **tokenizer.special_tokens_map,
    )


def _trained_weights(encoder: TextEncoder) -> dict[str, Tensor]:
    """Return them by their names in the whole encoder. Apart from it, the trained layers count from 0."""
    assert encoder.top
    frozen_layers = encoder.start or 0

    def renumbered(number: re.Match[str]) -> str:
        return f".{int(number[1]) + frozen_layers}."

    weights = merged_weights(encoder.top)
    return {re.sub(r"\.(\d+)\.", renumbered, name, count=1): weight for name, weight in weights.items()}
