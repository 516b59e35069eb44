"""What the fork server does once, so that none of the processes that it starts need."""

import gc
from importlib import import_module

import simplemma

from datamodules.language import detect_language

for name in ("rumorsift.cli.sweep", "rumorsift.cli.label", "transformers.models.bert.modeling_bert"):
    import_module(name)
detect_language(["It loads its model."])
simplemma.lemmatize("dictionaries", lang="en")
gc.freeze()
