"""``lightning collect``."""

import math
from pathlib import Path

from rumorsift.cli.parser import Parser
from rumorsift.collectors.address import Address
from rumorsift.collectors.collector import Plan, collect_from
from rumorsift.collectors.outputs import folder_output, standard_output
from rumorsift.collectors.sources import source_at
from rumorsift_core.errors import require


def collect(arguments: list[str]) -> None:
    """Follow RSS and Atom feeds or Mastodon timelines, and write each post once, as a line of JSON."""
    parser = Parser(prog="lightning collect", description=collect.__doc__, allow_abbrev=False)
    parser.add_argument("sources", metavar="SOURCE", nargs="+", help="a feed's address")
    parser.add_argument("--output", metavar="DIR", type=Path, help="the posts' folder (default: standard output)")
    parser.add_argument("--once", action="store_true", help="read each source once, and stop")
    parser.add_argument(
        "--keywords",
        action="append",
        default=[],
        help="keep only posts that contain any of these words, as in flood,dam",
    )
    parser.add_argument("--interval", type=float, default=60, help="seconds between a source's polls (default: 60)")
    parser.add_argument("--timeout", type=float, default=30, help="seconds to wait for a server's reply (default: 30)")
    options, unknown = parser.parse_known_intermixed_args(arguments)
    if unknown:  # argparse would print the addresses after it too
        parser.error(f"unknown option {unknown[0].partition('=')[0]}")
    for name in ("interval", "timeout"):
        require(0 < getattr(options, name) < math.inf, f"--{name} must be a number of seconds above 0")
    keywords = [word for words in options.keywords for word in words.split(",") if word.strip()]
    require(keywords or not options.keywords, "--keywords names no word")
    addresses = [Address(written, number) for number, written in enumerate(options.sources, start=1)]
    sources = [source_at(address) for address in {address.key: address for address in addresses}.values()]

    with folder_output(options.output.expanduser()) if options.output else standard_output() as output:
        failed = collect_from(sources, output, Plan(keywords, options.interval, options.timeout, options.once))
    require(not failed, f"{failed} of {len(sources)} sources could not be read to the end. The same command goes on.")
