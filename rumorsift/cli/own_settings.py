"""What the options of a command on a user's own posts come to, once Lightning has read them."""

from datamodules.corpora import Table
from rumorsift.cli.own_table import OwnTable
from rumorsift.cli.settings import Settings
from rumorsift_core.errors import require


def settings_of(own_table: OwnTable) -> Settings:
    """Parse those that are the options of ``fit``."""
    return Settings(own_table.fit.arguments, own_table.command)


def table_of(settings: Settings, own_table: OwnTable) -> Table:
    """Return the posts, not yet read. There are none if the command was given a run's folder."""
    data = settings.build("data")
    require(isinstance(data, Table), f"lightning {own_table.command} reads a table: leave --data out")
    data.seed = settings.seed
    data.follows_seed = False
    return data
