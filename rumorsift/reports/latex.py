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
    body = _body(sections, notes)
    lines = [
        r"\documentclass{article}",
        r"\usepackage[margin=2cm]{geometry}",
        r"\usepackage{booktabs,graphicx,iftex}",
        *_letter_declarations(body),
        r"\begin{document}",
        r"\raggedright",  # or a long name in a note runs off the page
        *body,
        r"\end{document}",
    ]
    document = "\n".join(lines) + "\n"
    with replacing(path, named=True) as draft:
        draft.write_text(f"{_first_line(document)}\n{document}", encoding="utf-8")


def is_as_written(path: Path) -> bool:
    """Return whether a file is a report's LaTeX that nobody has edited. It may have grown into a paper."""
    text = path.read_text(encoding="utf-8", errors="replace")
    first_line, _, document = text.partition("\n")
    return first_line == _first_line(document)


def _first_line(document: str) -> str:
    checksum = hashlib.sha256(document.encode()).hexdigest()[:16]
    return f"% Tables from rumorsift ({checksum}). The next report replaces this file, unless you have edited it."


def _body(sections: Sequence[tuple[str, Sequence[Table]]], notes: Sequence[str]) -> list[str]:
    pieces = []
    for about, tables in sections:
        for table in tables:
            pieces += [(piece, about) for piece in table.pieces()]

    lines = [f"{_text(note)}\n" for note in notes]
    for number, (piece, about) in enumerate(pieces, start=1):
        lines += _table(piece, about)
        if number % MOST_FLOATS == 0:
            lines.append(r"\clearpage")
    return lines


def _letter_declarations(body: Sequence[str]) -> list[str]:
    """Have pdfLaTeX show a letter that its fonts lack as its code, since it would otherwise stop there."""
    lines = []
    for letter in sorted(set("".join(body))):
        if not _is_latin(letter):
            code = f"{ord(letter):04X}"
            lines.append(rf"  \DeclareUnicodeCharacter{{{code}}}{{{{[U+{code}]}}}}")
    if not lines:
        return []
    return [r"\ifpdftex", *lines, r"\fi"]


def _table(table: Table, about: str) -> Iterator[str]:
    caption = _text(f"{table.caption}. {about} {table.key}")
    alignment = "".join(_alignment(heading) for heading in table.headings)
    headings = [_text(heading.text) for heading in table.headings]
    yield r"\begin{table}[!htbp]"
    yield r"\centering"
    yield rf"\caption{{{caption}}}"
    yield r"\smallskip"
    yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    yield rf"\begin{{tabular}}{{l{alignment}}}"
    yield r"\toprule"
    yield _row(_text(table.corner), headings)
    yield r"\midrule"
    for name, cells in table.rows:
        yield _row(_text(name), [_cell(cell) for cell in cells])
        if any(cell.note for cell in cells):
            yield _row("", [_note(cell) for cell in cells]) + "[2pt]"
    yield r"\bottomrule"
    yield r"\end{tabular}}"
    yield r"\end{table}"
    yield ""


def _alignment(heading: Cell) -> str:
    if heading.is_words:
        return "l"
    return "r"


def _row(name: str, cells: Sequence[str]) -> str:
    return " & ".join([name, *cells]) + r" \\"


def _cell(cell: Cell) -> str:
    text = _text(cell.text) if cell.is_words else _figure(cell.text)
    if cell.is_bold:
        return rf"\textbf{{{text}}}"
    return text


def _note(cell: Cell) -> str:
    if not cell.note:
        return ""
    return rf"{{\scriptsize {_figure(cell.note)}}}"


def _figure(text: str) -> str:
    """Escape a figure of the report, which holds nothing to escape but these."""
    return text.replace("%", r"\%").replace("-", "$-$")


def _text(text: str) -> str:
    line = unicodedata.normalize("NFC", one_line(text))
    return line.translate(ESCAPES).replace("--", "-{}-{}")


def _is_latin(letter: str) -> bool:
    if letter.isascii():
        return True
    letter_and_accent = unicodedata.normalize("NFD", letter)
    return letter < "\u0180" and ACCENTED.fullmatch(letter_and_accent) is not None
