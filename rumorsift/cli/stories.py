"""``lightning stories``."""

from pathlib import Path

from rumorsift.cli.own_table import new_parser, parse_own_table
from rumorsift.console import say
from rumorsift.learner.active_learner import ActiveLearner
from rumorsift.reports.briefing import TABLE, check_output, write_briefing
from rumorsift.stories.claims import read_claims
from rumorsift.stories.find import stories_of_learner, stories_of_run
from rumorsift.stories.sentences import counted
from rumorsift_core.run.finding import folder_for_table, recall_run
from rumorsift_core.run.folder import RunFolder


def stories(arguments: list[str]) -> None:
    """Group posts that make the same claim into stories, and write a briefing on them."""
    parser = new_parser("stories", stories.__doc__)
    parser.add_argument(
        "--output", metavar="DIR", default="briefing", help="the folder to write to (default: briefing)"
    )
    parser.add_argument("--run_dir", help="a folder to save the posts and stories in, so that stories keep their ids")
    options, _, settings, table = parse_own_table(parser, arguments)
    check_output(output := Path(options.output).expanduser(), [*table.paths, options.claims])
    claims = read_claims(options.claims, say) if options.claims else None
    if table.has_posts:
        if options.run_dir:
            recall_run(table, options.run_dir, Path("runs"))
        elif (labelled := RunFolder(folder_for_table(table, Path("runs")))).holds_a_persons_labels:
            say(f"These posts have labels in {labelled.path}. To use them, give that folder as --run_dir.")
        assert table.contents  # read before there is a folder, which a bad file should not leave behind
        trainer = {"accelerator": settings.config.trainer.accelerator}
        learner = ActiveLearner(settings.build("model"), table, run_dir=options.run_dir, trainer=trainer, say=say)
        found = stories_of_learner(learner, claims)
    else:
        encoder = settings.config.model.init_args.get("encoder", "auto")
        found = stories_of_run(RunFolder(options.run_dir), claims, encoder, say)
    page = write_briefing(found, output)
    posts = counted(found.summary["size"].sum(), "post is", "posts are")
    say(f"{posts} in {counted(len(found.summary), 'story', 'stories')}: {output / TABLE}")
    if found.claim_count:
        say(f"{found.rows['claim'].count():,} of them seem to repeat a known claim.")
    say(f"Briefing: {page}")
