"""Dividing a model's ``prepare`` among the ranks."""

from collections.abc import Mapping

import torch
from torch import nn

from datamodules.batches import Batches, Column
from datamodules.columns import merged, stretch
from datamodules.features.reader import Reader
from datamodules.ranks import Ranks


def take_first_buffers(model: nn.Module, ranks: Ranks) -> None:
    """Ranks share what they ``prepare``, and on another processor a principal axis may point the other way."""
    first = ranks.on_first(lambda: {name: own.cpu() for name, own in model.named_buffers()})
    for name, values in first.items():
        owner, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(owner), attribute, values.to(model.get_buffer(name).device))


def prepare_divided(reader: Reader, posts: Batches) -> Mapping[str, Column]:
    """Have each rank ``prepare`` a stretch of the posts. Only the columns that this makes travel between them."""

    def prepare(own: range) -> tuple[dict[str, Column], dict[str, str]]:
        given = {name: stretch(column, own.start, own.stop) for name, column in posts.columns.items()}
        columns = reader.prepare(
            Batches(given, torch.arange(len(own)), posts.size, source_rows=posts.source_rows - own.start)
        )
        kept = {name: old for name in columns for old in given if columns[name] is given[old]}
        return {name: column for name, column in columns.items() if name not in kept}, kept

    parts = posts.ranks.on_parts(len(posts.rows), prepare)
    _, (_, kept) = parts[0]
    _, made = merged([(size, columns) for size, (columns, _) in parts])
    return {**{name: posts.columns[old] for name, old in kept.items()}, **made}
