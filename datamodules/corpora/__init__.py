"""One reader and DataModule for each corpus."""

from datamodules.corpora.demo import Demo
from datamodules.corpora.fakenewsnet import FakeNewsNet
from datamodules.corpora.pheme import PHEME
from datamodules.corpora.table import Table
from datamodules.corpora.telegram import Telegram

__all__ = ["PHEME", "Demo", "FakeNewsNet", "Table", "Telegram"]
