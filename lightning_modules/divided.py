"""Dividing a model's ``prepare`` among the ranks."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import torch
from torch import nn

from datamodules.batches import Batches, Column
from datamodules.columns import merged, stretch
from datamodules.features.reader import Reader
from datamodules.ranks import Ranks


def take_first_buffers(model: nn.Module, ranks: Ranks) -> None:
    """Give every rank the first one's buffers.

    Ranks share what they ``prepare``, and on another processor a principal axis may point the other way.
    """
    buffers = ranks.on_first(lambda: {name: buffer.cpu() for name, buffer in model.named_buffers()})
    for name, values in buffers.items():
        owner, _, attribute = name.rpartition(".")
        device = model.get_buffer(name).device
        setattr(model.get_submodule(owner), attribute, values.to(device))


class _Prepared(NamedTuple):
    """A stretch of posts after ``prepare``: its new columns, and the former names of those that passed through."""

    made: dict[str, Column]
    former_names: dict[str, str]


def prepare_divided(reader: Reader, posts: Batches) -> Mapping[str, Column]:
    """Have each rank ``prepare`` a stretch of the posts. Only the columns that this makes travel between them."""
    parts = posts.ranks.on_parts(len(posts.rows), partial(_prepare_stretch, reader, posts))
    _, first = parts[0]
    kept = {name: posts.columns[former] for name, former in first.former_names.items()}
    _, made = merged([(size, part.made) for size, part in parts])
    return {**kept, **made}


def _prepare_stretch(reader: Reader, posts: Batches, rows: range) -> _Prepared:
    inputs = {name: stretch(column, rows.start, rows.stop) for name, column in posts.columns.items()}
    batches = Batches(inputs, torch.arange(len(rows)), posts.size, source_rows=posts.source_rows - rows.start)
    input_names = {id(column): name for name, column in inputs.items()}
    prepared = _Prepared({}, {})
    for name, column in reader.prepare(batches).items():
        if id(column) in input_names:
            prepared.former_names[name] = input_names[id(column)]
        else:
            prepared.made[name] = column
    return prepared
