"""``lightning read``."""

import argparse
from collections import Counter
from pathlib import Path

import pandas as pd

from rumorsift.cli.fact_checks import WIDTH, add_fact_check_options, shortened, show_fact_checks
from rumorsift.cli.parser import Parser
from rumorsift.cli.reading_options import COLUMNS, add_reading_options, as_source, check_output, reading_from
from rumorsift.console import one_line
from rumorsift.ownership import refuse_a_runs_input
from rumorsift_core.bulk import no_garbage_collection
from rumorsift_core.errors import require
from rumorsift_core.labels import class_names
from rumorsift_core.reading.advice import AdviceColumns, require_advice_columns
from rumorsift_core.reading.classes import classified, with_usable_labels, without_advice_as_labels
from rumorsift_core.reading.notes import Notes, listed
from rumorsift_core.reading.posts import identified, without_repeats
from rumorsift_core.reading.rows import Rows, read_rows
from rumorsift_core.reading.summary import about_table, about_times, period
from rumorsift_core.run.finding import RUNS
from rumorsift_core.run.table import named_advice
from rumorsift_core.spreadsheet import FORMATS, write_table
from rumorsift_core.tables.escaping import CLEAN_TABLE
from rumorsift_core.tables.sheet import Place, in_words
from rumorsift_core.tables.times import Times, read_times

SHOWN_POSTS = 3


def read(arguments: list[str]) -> None:
    """Say how files of posts or of fact-checks are understood: the format, the columns, and every row left out."""
    options = _parse(arguments)
    show_fact_checks(options)
    if options.files:
        _show_posts(options)


@no_garbage_collection()
def _show_posts(options: argparse.Namespace) -> None:
    notes = Notes()
    names = class_names(options.classes)
    rows = read_rows(as_source(options.files), reading_from(options), notes)
    advisers = named_advice(options.advice) or []
    require_advice_columns(rows, advisers)
    rows = without_advice_as_labels(rows, advisers)
    if not options.label:
        rows = with_usable_labels(rows, names, notes)
    posts, classes, positive = classified(identified(rows.frame, notes), rows.origin, names, options.positive, notes)
    wordings = rows.frame["wording"].where(rows.frame["text"].ne(""))
    _, about_advice = AdviceColumns(rows.parts, advisers, wordings).read(classes, positive)
    notes.add(*about_advice)
    times = read_times(rows.frame["time"]).at(posts.index)  # a row with no text may show whether days come first
    if rows.has("time"):
        _note_times(posts["time"], times, notes)
    iso = times.iso
    posts = without_repeats(posts.assign(time=iso.mask(iso.eq(""), posts["time"])), notes).assign(time=iso)
    if options.output:
        write_table(options.output, CLEAN_TABLE, posts[CLEAN_TABLE].to_numpy().tolist(), for_excel=False)
        notes.add(f"Wrote {options.output}")

    lines = [f"{part.name}: {about_table(part.format, part.columns)}" for part in rows.parts]
    lines.append(f"{len(posts):,} posts{period(times.seconds)}.")
    copies = posts["wording"].duplicated().sum()
    if copies:
        lines.append(f"Copies of another post's text: {copies:,}. When you label, each text counts once.")
    lines.append(_about_labels(rows, posts, classes, positive))
    for line in lines:
        print(one_line(line))
    for place, post in posts[:SHOWN_POSTS].iterrows():
        _show_post(place, post)
    for sentence in notes.sentences(shown=None):
        print(one_line(sentence))


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="lightning read", description=read.__doc__, allow_abbrev=False)
    parser.add_argument("files", metavar="FILE", nargs="*", help="a table, an export, a folder or a zip")
    parser.add_argument(
        "--output", type=Path, help=f"write a clean table to this file, which ends in {', '.join(FORMATS)}"
    )
    add_reading_options(parser, COLUMNS)
    parser.add_argument("--data.classes", dest="classes", type=_unbracketed, help="the label names, as in fake,real")
    parser.add_argument(
        "--data.positive", dest="positive", help="the class that is misinformation, or several with commas"
    )
    parser.add_argument("--data.advice", dest="advice", type=_unbracketed, help="the columns of advice, as in llm,rule")
    add_fact_check_options(parser)
    options = parser.parse_intermixed_args(arguments)
    require(options.files or options.claims, "Name a file of posts, or one of fact-checks as --claims")
    require(options.files or not options.output, "--output is for posts: name their file")
    if options.output:
        options.output = options.output.expanduser()
        check_output(options.output, options.files)
        refuse_a_runs_input(options.output, RUNS, "give another --output")
    return options


def _unbracketed(names: str) -> str:
    return names.strip("[]")  # as fit takes a list


def _note_times(written: pd.Series, times: Times, notes: Notes) -> None:
    notes.add(*about_times(written, times))
    missing = written.eq("")
    if missing.any():
        notes.add(f"There is no time for {missing.sum():,} of the posts: {listed(written.index[missing])}.")


def _about_labels(rows: Rows, posts: pd.DataFrame, classes: tuple[str, ...], positive: str | None) -> str:
    counts = Counter(posts["label"].tolist())
    if counts[""] == len(posts):
        if rows.has("label"):
            return "No post has a label."
        return "No post has a label. If a column holds them, name it as --data.label."
    names = ", ".join(f"{name[:60]} ({counts[name]:,})" for name in classes)
    about = f"Classes: {names}. Posts with no label: {counts['']:,}."
    if positive:
        about += f" {positive!r} is taken to be misinformation."
    return about


def _show_post(place: Place, post: pd.Series) -> None:
    text = shortened(post["text"])
    roles = [role for role in (*CLEAN_TABLE, "shares") if role != "text" and post[role]]
    about = ", ".join(f"{role} {post[role][:WIDTH]}" for role in roles)
    print(f"  {one_line(in_words(place))}: {text}")
    print(f"    {one_line(about)}")
