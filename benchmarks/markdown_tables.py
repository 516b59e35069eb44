"""The Markdown tables that the benchmarks print."""

from collections.abc import Iterable, Sequence


def format_row(cells: Iterable[object]) -> str:
    """Return one line of a table."""
    return "| " + " | ".join(map(str, cells)) + " |"


def format_table(header: Sequence[str], rows: Iterable[Iterable[object]], words: int = 1) -> str:
    """Return a table. Its first ``words`` columns hold words, and the others are set to the right."""
    rule = ["---"] * words + ["---:"] * (len(header) - words)
    return "\n".join(format_row(row) for row in [header, rule, *rows])


def print_header(header: Sequence[str], words: int = 1) -> None:
    """Print the start of a table, whose rows follow as they are measured."""
    print(format_table(header, [], words), flush=True)


def print_row(cells: Iterable[object]) -> None:
    """Print one line of a table."""
    print(format_row(cells), flush=True)
