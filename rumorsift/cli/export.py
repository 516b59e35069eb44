"""``lightning export``."""

from pathlib import Path

from rumorsift import console
from rumorsift.cli.parser import Parser
from rumorsift.cli.placement import placed_trainer
from rumorsift.cli.rebuilding import rebuild_model
from rumorsift.cli.trained import add_import_option, folder_of, import_modules
from rumorsift.exporting.card import CARD
from rumorsift.exporting.export import export_model
from rumorsift_core.errors import LostFileError


def export(arguments: list[str]) -> None:
    """Write a small model that scores as a run's does and holds no post, with its model card."""
    parser = Parser(prog="lightning export", description=export.__doc__, allow_abbrev=False)
    parser.add_argument("run", metavar="RUN", type=folder_of, help="the run's folder")
    parser.add_argument("--output", metavar="DIR", type=Path, required=True, help="a new or empty folder")
    add_import_option(parser)
    parser.add_argument(
        "--trainer.accelerator",
        dest="accelerator",
        default="auto",
        help="the kind of device to score on, such as cpu or gpu (default: auto)",
    )
    options = parser.parse_args(arguments)
    import_modules(options.modules)
    console.quieten_libraries()
    device = placed_trainer(accelerator=options.accelerator, devices=1, barebones=True).strategy.root_device
    try:
        fidelity = export_model(options.run.path, options.output, device)
    except LostFileError as loss:
        rebuild_model(options.run, loss)
        fidelity = export_model(options.run.path, options.output, device)
    console.say(f"Exported a model that holds no post to {options.output}. {fidelity.in_words()}")
    console.say(f"Model card: {options.output / CARD}")
