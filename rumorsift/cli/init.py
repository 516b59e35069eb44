"""``lightning init``."""

from pathlib import Path

from rumorsift.cli.parser import Parser
from rumorsift.console import say
from rumorsift_core.storage import replacing

PACKAGE = Path(__file__).parents[1]
PATTERNS = ("configs/**/*", "examples/*", "examples/*/*")
"""They leave out any runs that were made beside an example."""
SUFFIXES = (".yaml", ".sbatch", ".conf", ".csv", ".py", ".ipynb")


def packaged_configs() -> Path:
    """Return the folder of the configs: in the package, or beside it in a checkout."""
    if (PACKAGE / "configs").is_dir():
        return PACKAGE / "configs"
    return PACKAGE.parent / "configs"


def init(arguments: list[str]) -> None:
    """Copy the configs and the examples that come with rumorsift to DIR. Files that you have edited are kept."""
    parser = Parser(prog="lightning init", description=init.__doc__)
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", default=".", type=Path, help="the folder (default: this one)"
    )
    destination = parser.parse_args(arguments).folder
    home = packaged_configs().parent
    sources = [path for pattern in PATTERNS for path in home.glob(pattern) if path.suffix in SUFFIXES]
    for source in sorted(sources):
        copy = destination / source.relative_to(home)
        if not copy.exists():
            with replacing(copy) as draft:
                draft.write_bytes(source.read_bytes())
        elif copy.read_bytes() != source.read_bytes():
            say(f"Kept your {copy}, which differs from the packaged one.")
    configs = destination / "configs"
    say(f"The configs are in {configs}, and examples are in {destination / 'examples'}.")
    say(f"Try: lightning fit --config {configs / 'demo.yaml'}")
