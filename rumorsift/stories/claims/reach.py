"""How far a claim has gone, and those figures in words."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from rumorsift.stories.claims.chart import Bar, Chart
from rumorsift.stories.claims.counts import Count
from rumorsift_core.figures import counted
from rumorsift_core.run.estimates import LEVEL

MIN_ANSWERS = 5
"""A claim has no range until this many posts have been judged one by one."""
BEING_SOUGHT = "Its posts are being sought."
Need = Literal["time", "answers", "a no", "a class", "labels"]


@dataclass(frozen=True)
class Reach:
    """What ``Claim.reach`` returns. Every count includes a post's copies. ``print`` gives it in sentences.

    Attributes:
        posts: How many posts ``Claim.posts`` lists.
        about: How many are about the claim, as ``low``, ``estimate`` and ``high``. The range should hold nine times
            in ten. It is None if too little is known.
        spreading: The same for those of them that are misinformation. The others deny or only discuss the claim.
        accounts: About how many accounts spread it or, if that is not known, posted about it. It is None if the posts
            name no author.
        spreaders: The authors of posts that people have both confirmed to be about the claim and labelled as
            misinformation, the most frequent first.
        needs: What is lacking for ``spreading``: ``time`` to look for its posts, ``answers``, ``a no`` among them,
            ``a class`` that is misinformation, or ``labels`` of the claim's posts.
        answers: How many posts have been judged one by one.
        awaited: How many labels of its posts are left out until a second opinion is in.
        recent: About how many posts spread it in the last ``window`` or, if that is not known, are about it.
        before: The same for the window before that one.
        window: Such as ``hour``, or None if the posts' times cannot show growth.
        is_rising: Whether it has at least five recent posts, and twice as many as before.
        untimed: How many of the listed posts the chart leaves out, since they have no time or a stray one.
    """

    posts: int
    about: Count | None
    spreading: Count | None
    accounts: int | None
    spreaders: list[str]
    needs: Need | None
    answers: int
    awaited: int
    recent: int
    before: int
    window: str | None
    is_rising: bool
    untimed: int
    chart: Chart | None = field(repr=False)

    @property
    def timeline(self) -> pd.DataFrame:
        """By the time at which each step starts, how many ``posts`` are expected to be about it, and ``spreading``."""
        chart = self.chart or Chart("", [], False)
        table = pd.DataFrame(chart.bars, columns=Bar._fields)
        starts = pd.to_datetime(table.pop("start"), unit="s", utc=chart.has_zone)
        return table.set_index(starts)

    @property
    def peak(self) -> pd.Timestamp | None:
        """When the step starts that has the most posts which spread it or, while that range is wide, are about it."""
        if self.chart is None:
            return None
        return pd.to_datetime(self.chart.peak.start, unit="s", utc=self.chart.has_zone)

    def __str__(self) -> str:
        words = in_words(self)
        return " ".join(filter(None, (words[part] for part in ("count", "others", "missing", "peak", "growth"))))


def in_words(reach: Reach) -> dict[str, str]:
    """Say a claim's ``count``, its ``others``, what is ``missing``, its ``peak`` and its ``growth``.

    What is not known is an empty string.
    """
    words = dict.fromkeys(("count", "others", "missing", "peak", "growth"), "")
    if reach.needs == "time":
        return words | {"count": BEING_SOUGHT}
    words |= {"count": _count(reach), "missing": _missing(reach)}
    if reach.awaited:
        awaited = f"This leaves out {counted(reach.awaited, 'label')} until a second opinion is in."
        words["missing"] = f"{words['missing']} {awaited}".strip()
    if reach.about and reach.spreading and reach.about.estimate > reach.spreading.estimate:
        others = reach.about.estimate - reach.spreading.estimate
        words["others"] = f"About {counted(others, 'more seems', 'more seem')} to deny or only discuss it."
    if reach.chart:
        words["peak"] = _peak(reach.chart)
        if reach.untimed:
            left_out = counted(reach.untimed, "post")
            words["peak"] += f" The chart leaves out {left_out} whose time is missing, or far from the others."
    if reach.recent or reach.before:
        window = reach.window
        recent = f"{counted(reach.recent, 'post')} {_kind(bool(reach.spreading))} in the data's last {window}"
        words["growth"] = f"It seems to have had {recent}, and {reach.before:,} in the {window} before."
    return words


def _kind(is_spreading: bool) -> str:
    if is_spreading:
        return "spreading it"
    return "about it"


def _count(reach: Reach) -> str:
    accounts = ""
    if reach.accounts:
        accounts = f", from about {counted(reach.accounts, 'account')}"
    if reach.spreading:
        return f"{_with_range(reach.spreading, 'post spreads it', 'posts spread it')}{accounts}."
    if reach.about:
        return f"{_with_range(reach.about, 'post is about it', 'posts are about it')}{accounts}."
    if not reach.posts:
        return "No post seems to be about it."
    return f"{counted(reach.posts, 'post seems', 'posts seem')} to be about it{accounts}."


def _peak(chart: Chart) -> str:
    when = f"in the {chart.step_in_words} from {chart.date_of(chart.peak)}"
    if chart.step == "day":
        when = f"on {chart.date_of(chart.peak)}{chart.step_in_words.removeprefix('day')}"
    posts = counted(chart.peak_posts, "post")
    return f"It seems to have peaked {when}, with {posts} {_kind(chart.peaks_by_spread)}."


def _with_range(count: Count, singular: str, plural: str) -> str:
    words = counted(count.estimate, singular, plural)
    if count.low == count.high:
        return words
    return f"About {words} ({LEVEL:.0%} range: {count.low:,} to {count.high:,})"


def _missing(reach: Reach) -> str:
    match reach.needs:
        case "answers":
            questions = counted(MIN_ANSWERS - reach.answers, "question")
            return f"Too little is known for a figure to publish: answer {questions} about it."
        case "a no":
            return "Every answer so far is yes, so there may be many more. Go on until an answer is no."
        case "a class":
            return "How many of them spread it is not known until a class is named as misinformation."
        case "labels":
            return "How many of them spread it is not known yet: label a few of its posts."
    return ""
