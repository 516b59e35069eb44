"""The parser of the options that a command has beside those of ``fit``."""

import argparse
from typing import NoReturn

from rumorsift.console import printable


class Parser(argparse.ArgumentParser):
    """Shows a wrong argument as text, since a shell's pattern may have made it of any file's name."""

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))
