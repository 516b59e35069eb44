"""The files that are packaged with the corpora and the features."""

from pathlib import Path

RESOURCES = Path(__file__).parent
