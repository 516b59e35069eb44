"""``lightning init``."""

from pathlib import Path

from rumorsift.cli.parser import Parser
from rumorsift.console import say
from rumorsift_core.storage import replacing

PACKAGE = Path(__file__).parents[1]


def packaged_configs() -> Path:
    """Return the folder of the configs: in the package, or beside it in a checkout."""
    if (PACKAGE / "configs").is_dir():
        return PACKAGE / "configs"
    return PACKAGE.parent / "configs"


def init(arguments: list[str]) -> None:
    """Copy the configs that come with rumorsift to DIR/configs/. Files that you have edited are kept."""
    parser = Parser(prog="lightning init", description=init.__doc__)
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", default=".", type=Path, help="the folder (default: this one)"
    )
    destination = parser.parse_args(arguments).folder / "configs"
    packaged = packaged_configs()
    for source in sorted(path for path in packaged.rglob("*") if path.suffix in (".yaml", ".sbatch", ".conf")):
        copy = destination / source.relative_to(packaged)
        if not copy.exists():
            with replacing(copy) as draft:
                draft.write_bytes(source.read_bytes())
        elif copy.read_bytes() != source.read_bytes():
            say(f"Kept your {copy}, which differs from the packaged one.")
    say(f"The configs are in {destination}. Try: lightning fit --config {destination / 'demo.yaml'}")
