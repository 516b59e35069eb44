"""A folder's stories as its ledger has them, which takes no model."""

from collections.abc import Callable

from rumorsift.stories.copies import Copies
from rumorsift.stories.overview import Stories
from rumorsift_core.reading.contents import WHOLE_TABLE
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.opening import reading_ledger
from rumorsift_core.run.scores import has_lost_scores


def stories_in_use(folder: RunFolder, say: Callable[[str], None]) -> Stories | None:
    """Return the stories that another process is keeping up to date, if one is, and if they are whole."""
    if not folder.is_writable or not folder.is_in_use:
        return None
    with reading_ledger(folder) as ledger:
        if ledger.story_encoder is None or has_lost_scores(ledger):
            return None
        say(f"{folder.path} is in use, so these are its stories and claims as they stand.")
        return Stories(ledger, Copies(ledger), title_of(folder, ledger))


def stories_with_sought_claims(folder: RunFolder) -> Stories | None:
    """Return a run's stories if no model could change its claims' figures."""
    with reading_ledger(folder) as ledger:
        if not ledger.has_sought_claims() or ledger.unlearnt() or ledger.leftovers or has_lost_scores(ledger):
            return None
        encoder = ledger.story_encoder
        if encoder and encoder.name is None and ledger.wanted_encoder:  # the wording only stands in for that
            return None
        return Stories(ledger, Copies(ledger), title_of(folder, ledger))


def title_of(folder: RunFolder, ledger: Ledger) -> str:
    """Return the name of a run's posts."""
    sizes = ledger.data
    if sizes is None:
        return folder.path.resolve().name
    return sizes.name.removesuffix(f", {WHOLE_TABLE}")
