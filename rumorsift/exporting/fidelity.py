"""How closely an export follows its run's model."""

from typing import NamedTuple, Self

from torch import Tensor


class Fidelity(NamedTuple):
    """An export's classes beside its run's model's, on pool posts that were each left out of its fit in turn.

    Attributes:
        agreement: The share of the posts to which both give the same class.
        posts: How many were compared.
        constant: The agreement of a model that always gives one class.
        flagged: How many the run's model calls misinformation.
        kept: How many of those the export calls so too.
        added: How many others it calls so.
    """

    agreement: float
    posts: int
    constant: float
    flagged: int
    kept: int
    added: int

    @classmethod
    def of(cls, teachers: Tensor, students: Tensor, positive: int | None) -> Self:
        """Compare two models' ``[N]`` classes."""
        posts = len(teachers)
        if positive is None:
            positive = -1
        is_flagged = teachers == positive
        student_flags = students == positive
        return cls(
            agreement=int((teachers == students).sum()) / posts,
            posts=posts,
            constant=int(teachers.bincount().max()) / posts,
            flagged=int(is_flagged.sum()),
            kept=int(student_flags[is_flagged].sum()),
            added=int(student_flags[~is_flagged].sum()),
        )

    def in_words(self) -> str:
        sentences = [
            f"It agrees with the run's model on {self.agreement:.1%} of {self.posts:,} distinct pool posts, "
            "each left out of its fit in turn."
        ]
        if self.agreement <= self.constant:
            sentences.append("That is no better than a constant answer.")
        if self.flagged or self.added:
            sentences.append(
                f"It flags {self.kept:,} of the {self.flagged:,} that the run's model flags, and {self.added:,} more."
            )
        return " ".join(sentences)
