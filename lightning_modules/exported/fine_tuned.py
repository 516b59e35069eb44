"""A fine-tuned encoder in the layout of ``transformers``."""

import shutil
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from datamodules.batches import Batch, Featurizer
from datamodules.features.pretrained import explained
from datamodules.features.text import Texts
from lightning_modules.exported.base import Exported, imitate
from lightning_modules.layers.scaling import StandardiseAnyScale
from rumorsift_core.run.model import WEIGHTS

BATCH = 32
MAX_CHARACTERS = 20_000
"""Tokenising a whole book to keep its first lines is slow."""


class FineTuned(Exported):
    """A model for sequence classification and its tokenizer. Its files are those that ``transformers`` reads."""

    keep_links = True  # its tokenizer has the rule for links
    scoring_batch_size = 1024
    tokenizer: Any
    classifier: Any

    def __init__(self) -> None:
        super().__init__()

    @property
    def featurizers(self) -> list[Featurizer]:
        return [Texts()]

    def read_files(self, folder: Path) -> None:
        from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

        local: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
        with explained(str(folder)):
            self.tokenizer = AutoTokenizer.from_pretrained(folder, **local)
            # A config may ask for an attention whose code is on the hub.
            config = AutoConfig.from_pretrained(folder, attn_implementation=None, **local)
            self.classifier = AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)

    def write_files(self, folder: Path) -> None:
        """Write its config, its tokenizer and its weights."""
        self.tokenizer.save_pretrained(folder)
        self.classifier.cpu().save_pretrained(folder, max_shard_size="1TB", save_original_format=False)
        # safetensors lets only the owner read what it writes.
        shutil.copymode(folder / "config.json", folder / WEIGHTS)

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        return self.classifier.load_state_dict(state_dict, strict, assign)

    @torch.no_grad()
    def imitate(self, texts: Sequence[str], probabilities: Tensor) -> Tensor:
        """Fit its last layer to the texts' ``[N, C]`` probabilities. Return each text's, had it been left out."""
        last_layer = [layer for layer in self.classifier.modules() if isinstance(layer, nn.Linear)][-1]
        # With the layer out of the way, the logits are its inputs.
        with last_layer.register_forward_hook(lambda _, inputs, __: inputs[0]):
            inputs = self._logits(texts).cpu()
        width = inputs.shape[1]
        standardise = StandardiseAnyScale(width)
        standardise.fit([inputs])
        features = standardise(inputs)
        fit = imitate(features @ features.T / width, probabilities)
        weights = fit.shares.T @ features * standardise.scale / width
        last_layer.weight.copy_(weights)
        last_layer.bias.copy_(fit.intercepts - weights @ standardise.mean)
        return fit.held_out

    def signals(self, batch: Batch, needs: Set[str]) -> dict[str, Tensor]:
        return {"probabilities": self._logits(batch["text"]).softmax(dim=1)}

    def _logits(self, texts: Sequence[str]) -> Tensor:
        """Return ``[N, C]``. Texts of like length go through together, so that little is padding."""
        order = torch.tensor([len(text) for text in texts]).argsort()
        parts = []
        for rows in order.split(BATCH):
            openings = [texts[row][:MAX_CHARACTERS] for row in rows.tolist()]
            tokens = self.tokenizer(openings, padding=True, truncation=True, return_tensors="pt")
            parts.append(self.classifier(**tokens.to(self.device)).logits.float())
        return torch.cat(parts)[order.argsort()]
