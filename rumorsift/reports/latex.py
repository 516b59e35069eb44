"""A report's tables as a LaTeX document."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from rumorsift.console import one_line
from rumorsift.reports.tables import Cell, Table
from rumorsift_core.storage import replacing

ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # After a line break, LaTeX would take a bracket or a star for an option. The others would make ligatures.
    | {character: f"{{{character}}}" for character in "[]*!?"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
MOST_FLOATS = 16
"""LaTeX can hold only so many tables that wait for their place."""
ACCENTED = re.compile("[a-zA-Z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]|[ßæÆøØœŒłŁ]")


def write_latex(path: Path, sections: Sequence[tuple[str, Sequence[Table]]], notes: Sequence[str]) -> None:
    """Write the notes, and then the tables of each section, which comes with the sentences that end its captions."""
    pieces = [(piece, about) for about, tables in sections for table in tables for piece in table.pieces()]
    body = [f"{_text(note)}\n" for note in notes]
    for number, piece in enumerate(pieces, start=1):
        body += [*_table(*piece), *([r"\clearpage"] if number % MOST_FLOATS == 0 else [])]
    # pdfLaTeX stops at a letter that its fonts lack, so there such a one shows as its code.
    lacking = sorted({letter for line in body for letter in line if not _is_latin(letter)})
    codes = [rf"  \DeclareUnicodeCharacter{{{ord(letter):04X}}}{{{{[U+{ord(letter):04X}]}}}}" for letter in lacking]
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx,iftex}",
        *([r"\ifpdftex", *codes, r"\fi"] if codes else []),
        r"\begin{document}",
        *body,
        r"\end{document}",
    ]
    document = "\n".join(lines) + "\n"
    with replacing(path, named=True) as draft:
        draft.write_text(f"{_first_line(document)}\n{document}", encoding="utf-8")


def is_as_written(path: Path) -> bool:
    """Return whether a file is a report's LaTeX that nobody has edited. It may have grown into a paper."""
    first, _, document = path.read_text(encoding="utf-8", errors="replace").partition("\n")
    return first == _first_line(document)


def _first_line(document: str) -> str:
    checksum = hashlib.sha256(document.encode()).hexdigest()[:16]
    return f"% Tables from rumorsift ({checksum}). The next report replaces this file, unless you have edited it."


def _table(table: Table, about: str) -> Iterator[str]:
    alignment = "".join("l" if heading.is_words else "r" for heading in table.headings)
    yield r"\begin{table}[!htbp]"
    yield r"\centering"
    yield rf"\caption{{{_text(f'{table.caption}. {about} {table.key}')}}}"
    yield r"\smallskip"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{l{alignment}}}"
    yield r"\toprule"
    yield " & ".join([_text(table.corner), *(_text(heading.text) for heading in table.headings)]) + r" \\"
    yield r"\midrule"
    for name, cells in table.rows:
        yield " & ".join([_text(name), *map(_cell, cells)]) + r" \\"
        if any(cell.note for cell in cells):
            notes = (cell.note and rf"{{\scriptsize {_figure(cell.note)}}}" for cell in cells)
            yield " & ".join(["", *notes]) + r" \\[2pt]"
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    yield r"\end{table}"
    yield ""


def _cell(cell: Cell) -> str:
    text = _text(cell.text) if cell.is_words else _figure(cell.text)
    return rf"\textbf{{{text}}}" if cell.is_bold else text


def _figure(text: str) -> str:
    """Return our own figures, which hold nothing to escape but these."""
    return text.replace("%", r"\%").replace("-", "$-$")


def _text(text: str) -> str:
    return unicodedata.normalize("NFC", one_line(text)).translate(ESCAPES).replace("--", "-{}-{}")


def _is_latin(letter: str) -> bool:
    return letter.isascii() or (letter < "\u0180" and bool(ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))))
