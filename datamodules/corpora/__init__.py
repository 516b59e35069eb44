"""One reader and DataModule for each corpus."""

from datamodules.corpora.demo import Demo
from datamodules.corpora.fakenewsnet import FakeNewsNet
from datamodules.corpora.pheme import PHEME

__all__ = ["PHEME", "Demo", "FakeNewsNet"]
