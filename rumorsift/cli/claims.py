"""``lightning claims``."""

import argparse
from pathlib import Path

from rumorsift.cli.imports import import_command
from rumorsift.cli.parser import Parser
from rumorsift.console import one_line, say
from rumorsift.ownership import refuse_a_runs_file, refuse_a_runs_input
from rumorsift.stories.claims.export import about_reviews, write_claims_table, write_reviews
from rumorsift.stories.overview import Stories
from rumorsift.stories.standing import stories_in_use, stories_with_sought_claims
from rumorsift_core.errors import require
from rumorsift_core.figures import counted
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.spreadsheet import FORMATS

REVIEWS = (".jsonld", ".json")


def claims(arguments: list[str]) -> None:
    """Show a run's claims with their figures, or write them as a table, or write their verdicts as ClaimReview."""
    options = _options(arguments)
    folder = RunFolder(options.run)
    require(folder.has_ledger, f"{folder.path} is not a run's folder")
    with reading_ledger(folder) as ledger:
        records = list(ledger.claims.records().values())
    require(records, f"{folder.path} has no claims yet: make one on its labelling page, or from Python")

    output = options.output
    if output is None:
        _show(_stories(folder))
    elif output.suffix.lower() in REVIEWS:
        count = write_reviews(output, records, options.publisher)
        for remark in about_reviews(records):
            say(remark)
        say(f"{counted(count, 'verdict')} as ClaimReview: {output}")
    else:
        stories = _stories(folder)
        write_claims_table(output, stories.queue, stories.reaches)
        say(f"{counted(len(stories.queue), 'claim')}: {output}")


def _options(arguments: list[str]) -> argparse.Namespace:
    parser = Parser(prog="lightning claims", description=claims.__doc__, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", type=Path, help="the folder of a run, which may be in use")
    parser.add_argument(
        "--output", metavar="FILE", type=Path, help=f"a table ({', '.join(FORMATS)}), or ClaimReview ({REVIEWS[0]})"
    )
    parser.add_argument("--publisher", metavar="NAME", default="", help="who ClaimReview credits with your verdicts")
    options = parser.parse_args(arguments)
    options.run = options.run.expanduser()
    suffix = ""
    if options.output:
        options.output = options.output.expanduser()
        suffix = options.output.suffix.lower()
        suffixes = (*FORMATS, *REVIEWS)
        require(suffix in suffixes, f"--output must end in {', '.join(suffixes)}, and {options.output} does not")
        refuse_a_runs_file(options.output, "give another --output")
        refuse_a_runs_input(options.output, options.run, "give another --output")
    require(suffix in REVIEWS or not options.publisher, f"--publisher is for an --output that ends in {REVIEWS[0]}")
    return options


def _stories(folder: RunFolder) -> Stories:
    """The models take seconds to import, and are needed only to bring the figures up to date."""
    standing = stories_in_use(folder, say) or stories_with_sought_claims(folder)
    if standing:
        return standing
    return import_command("rumorsift.learner.stories").stories_by_all_answers(folder, say)


def _show(stories: Stories) -> None:
    for record in stories.queue:
        state = record.verdict or "unchecked"
        if record.done:
            state += ", done"
        print(one_line(f"{record.id}. {record.wording} ({state})"))
        print(f"   {stories.reaches[record.id]}")
