"""``lightning stream``."""

import sys
from functools import partial

from rumorsift import console
from rumorsift.streaming.stream import Stream


def stream(arguments: list[str]) -> None:
    """Replay a corpus in time order, or follow standard input."""
    console.quieten_libraries()
    flow = Stream(arguments)
    say = partial(print, file=sys.stderr) if flow.is_live else console.say  # standard output carries the answers
    totals = flow.run(say)
    for name, scores in totals.items():
        say("{:>28}: accuracy {accuracy:.3f}, macro F1 {macro_f1:.3f} on {posts} posts".format(name, **scores))
    say(f"Report: {flow.folder.report}")
