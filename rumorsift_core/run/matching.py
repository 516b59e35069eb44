"""Recognising a table's rows among those that a folder holds, after the table has been changed or saved again."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import product

from rumorsift_core.duplicates import wording_key
from rumorsift_core.run.posts import Row

MIN_LIKENESS, TYPO_LIKENESS = 0.8, 0.95
"""How much of a text must survive for its id to count: in the run's own table, and among posts that are added."""
COMPARED_CHARACTERS, FEW, SAMPLE = 1000, 3, 100
ENCODINGS = ("utf-8", "cp1252", "latin-1", "cp1250", "cp1251", "cp1257", "koi8-r", "mac-roman", "ascii", "gbk", "cp932")
OTHER_ENCODINGS = (
    *("cp1253", "cp1254", "cp1255", "cp1256", "cp1258", "cp874", "cp437", "cp775", "cp850", "cp852", "cp857", "cp866"),
    *("cp1125", "koi8-u", "kz1048", "ptcp154", "hp-roman8", "big5", "euc-jp", "cp949", "johab", "gb18030"),
    *(f"iso8859-{number}" for number in (2, 3, 4, 5, 6, 7, 8, 9, 10, 13, 14, 15, 16)),
    *(f"mac-{name}" for name in ("latin2", "cyrillic", "greek", "iceland", "turkish")),
)
"""What a guess may have taken a file for, though hardly anyone saves one so."""
EMOJI = re.compile("[\U00010000-\U0010ffff]")


class Matching:
    """Pairs new rows with stored ones, by the surest sign first. A row that is paired with none is new.

    Args:
        rows: The table's rows, each with its ``post`` if its wording is known.
        texts: Their texts.
        stored: The stored rows that they might be.
        needs_id: Whether only the same id can make a row one of those.

    Attributes:
        pairs: The stored row for each new row's position.
        corrected: The positions of those whose text is to replace the stored one.
    """

    def __init__(
        self, rows: Sequence[Row], texts: Sequence[str], stored: Sequence[Row], needs_id: bool = False
    ) -> None:
        self.rows, self.texts, self._needs_id = rows, texts, needs_id
        self.pairs: dict[int, Row] = {}
        self.corrected: list[int] = []
        self.unpaired = {row.place: row for row in stored}
        self._pair(lambda row: (row.given, row.wording, row.cells))  # all that tells copies with no id apart
        self._pair(lambda row: (row.given, row.wording, row.links))
        self._pair(lambda row: row.given and (row.given, row.wording))
        # A post that has moved to another's id shows that the ids are row numbers. Otherwise a new id is a new copy.
        ids = {row.given for row in self.unpaired.values() if row.given}
        wordings = {row.wording for row in self.unpaired.values()}
        self._is_renumbered = bool(ids) and any(
            rows[at].given in ids and rows[at].wording in wordings for at in self._open()
        )
        self._pair(lambda row: (row.wording, row.links), self._ids_allow)
        # A row may be back at its post's first wording.
        self._pair(lambda row: row.post and (row.given, row.post), lambda at, old: rows[at].wording != old.wording)

    def unknown(self) -> list[int]:
        """Return the positions of the rows that are unpaired, and whose text is new."""
        return [at for at in self._open() if self.texts[at] and not self.rows[at].post]

    def pair_earlier_readings(self, written: Sequence[str]) -> None:
        """Pair the rows whose text an earlier release read in another way, given the texts as they are written."""
        waiting: dict[Hashable, deque[Row]] = defaultdict(deque)
        for old in (old for old in self.unpaired.values() if old.post):
            waiting[old.given, old.wording].append(old)
            waiting[old.wording].append(old)
        wordings = {at: [wording_key(own) for own in earlier_readings(written[at])] for at in self._open()}
        for by_id, at in product((True, False), wordings):  # the ids may be others now, too
            for wording in wordings[at]:
                queue = waiting[(self.rows[at].given, wording) if by_id else wording]
                while queue and at not in self.pairs and wording != self.rows[at].wording:
                    self._take(at, queue.popleft(), is_corrected=True)

    def pair_changed_texts(self, old_texts: Mapping[str | None, str], is_whole: bool) -> None:
        """Pair the rows that were saved in another encoding or corrected, given the unpaired stored posts' texts."""
        old = {old_texts[row.post]: row for row in self.unpaired.values() if row.post}
        new = {self.texts[at]: at for at in self.unknown()}
        for before, after in _recoded(list(old), list(new)):
            self._take(new[after], old[before], self._ids_allow)
        for after, before in _recoded(list(new), list(old)):  # this time the stored text is the damaged one
            self._take(new[after], old[before], self._ids_allow, is_corrected=True)

        by_id = {row.given: row for row in self.unpaired.values() if row.given and row.post and not self._is_renumbered}
        changed = [(at, by_id.pop(self.rows[at].given)) for at in self.unknown() if self.rows[at].given in by_id]
        # Another export may use the same ids for other posts that look alike. Then most of them have changed.
        if len(changed) <= max(FEW, sum(bool(row.given) for row in self.pairs.values())):
            for at, row in changed:
                openings = old_texts[row.post][:COMPARED_CHARACTERS], self.texts[at][:COMPARED_CHARACTERS]
                if SequenceMatcher(None, *openings, autojunk=False).ratio() >= (
                    MIN_LIKENESS if is_whole else TYPO_LIKENESS
                ):
                    self._take(at, row, is_corrected=True)

    def _ids_allow(self, at: int, old: Row) -> bool:
        return self._is_renumbered or not old.given or self.rows[at].given in ("", old.given)

    def _pair(self, key: Callable[[Row], Hashable], allow: Callable[[int, Row], bool] | None = None) -> None:
        if not self.unpaired:
            return
        waiting: dict[Hashable, list[Row]] = defaultdict(list)  # last first: a deque for each row would take 600 bytes
        for old in reversed(self.unpaired.values()):
            waiting[key(old)].append(old)
        for at in self._open():
            if (own := key(self.rows[at])) and (queue := waiting.get(own)) and self._take(at, queue[-1], allow):
                queue.pop()

    def _take(
        self, at: int, old: Row, allow: Callable[[int, Row], bool] | None = None, is_corrected: bool = False
    ) -> bool:
        if at in self.pairs or old.place not in self.unpaired or (allow and not allow(at, old)):
            return False
        if self._needs_id and not (old.given and old.given == self.rows[at].given):
            return False
        self.pairs[at] = self.unpaired.pop(old.place)
        self.corrected += [at] if is_corrected else []
        return True

    def _open(self) -> list[int]:
        return [at for at in range(len(self.rows)) if at not in self.pairs]


def earlier_readings(written: str) -> list[str]:
    """Return what releases up to 0.3.0 made of a text, which they took as it is written, less a first apostrophe."""
    readings = (written, written.removeprefix("'").strip(), written.replace("\r", "_x000D_"))
    return list(dict.fromkeys(readings)) if written else []


def _recoded(originals: Sequence[str], others: Sequence[str]) -> list[tuple[str, str]]:
    """Pair texts with those ``others`` that the likeliest way of saving and reading would have made of them."""
    targets, originals = set(others), [text for text in originals if not text.isascii()]

    def recode(text: str, saved: str, read: str, is_excel: bool) -> str:
        text = EMOJI.sub("??", text) if is_excel else text  # it writes a mark for each half of an emoji
        return text.encode(saved, "replace").decode(read, "replace").strip()

    sample = originals[:: len(originals) // SAMPLE + 1]
    sample = [text for text in sample if len(text) <= COMPARED_CHARACTERS] or sorted(sample, key=len)[:FEW]
    ways = [*product(ENCODINGS, ENCODINGS, (False, True)), *product(ENCODINGS, OTHER_ENCODINGS, [False])]
    way = max(ways, key=lambda way: sum(recode(text, *way) in targets for text in sample))
    pairs = [(text, recode(text, *way)) for text in originals]
    counts = Counter(result for _, result in pairs)  # texts that lost all of their letters can no longer be told apart
    return [(text, result) for text, result in pairs if result in targets and counts[result] == 1]
