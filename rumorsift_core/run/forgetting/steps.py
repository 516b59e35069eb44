"""The order of forgetting. One transaction empties the tables and notes what is left, so a kill loses no step."""

from collections.abc import Iterable

from rumorsift_core.feature_files import erase_features, text_key
from rumorsift_core.reply_cache import erase_replies, key_of
from rumorsift_core.run.derived import DerivedFiles
from rumorsift_core.run.facts import Leftovers
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.forgetting.claims import ClaimMender, about_claims
from rumorsift_core.run.forgetting.erasure import Erasure
from rumorsift_core.run.forgetting.files import about_reach, erase_from_files
from rumorsift_core.run.forgetting.quotations import Quotations
from rumorsift_core.run.forgetting.tables import TableEraser
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.text_forms import encoded_forms

USUAL_LENGTH = 128
USUAL_PIECES = 4


def forget(folder: RunFolder, ledger: Ledger, erasure: Erasure) -> list[str]:
    """Carry an erasure out, and return sentences on what it could not reach. The caller holds the lock."""
    sentences = finish_forgetting(folder, ledger)  # the page goes on after a step that has failed
    if erasure.rows:
        quotations = Quotations(erasure)
        ledger.value("PRAGMA secure_delete = ON")
        with ledger.transaction():
            TableEraser(ledger, erasure, quotations).run()
            ClaimMender(ledger, erasure, quotations).run()
            ledger.leftovers = _leftovers(ledger, erasure, quotations)
        sentences += finish_forgetting(folder, ledger)
    return [*about_reach(folder), *sentences, *about_claims(ledger)]


def finish_forgetting(folder: RunFolder, ledger: Ledger) -> list[str]:
    """Take the steps that follow the transaction, if any are due. Return sentences on what they could not reach."""
    leftovers = ledger.leftovers
    if leftovers is None:
        return []
    erase_from_files(folder, ledger)
    closed_paths = erase_replies(leftovers.replies)
    if leftovers.features:
        closed_paths += erase_features([bytes.fromhex(key) for key in leftovers.features])
    if ledger.config:
        DerivedFiles(folder, ledger).publish()

    # The keys are hashes with no salt, so they too must be gone before the file is written afresh.
    ledger.leftovers = Leftovers()
    ledger.connection.execute("VACUUM")
    ledger.leftovers = None
    return [f"{path} could not be changed, and may still hold the post: delete it." for path in closed_paths]


def _leftovers(ledger: Ledger, erasure: Erasure, quotations: Quotations) -> Leftovers:
    texts = erasure.texts | quotations.quoting_texts
    forms = _forms(ledger, texts) - _forms(ledger, erasure.staying_texts)
    features = [text_key(form).hex() for form in forms]
    replies = [key_of(text) for text in erasure.texts - erasure.staying_texts]
    return Leftovers(features, replies)


def _forms(ledger: Ledger, texts: Iterable[str]) -> set[str]:
    """Return what the run's encoder, or one with the usual settings, may have been given of these texts."""
    settings = ledger.arguments("model")
    pieces = max(settings.get("pieces") or 0, USUAL_PIECES)
    lengths = {settings.get("max_length") or USUAL_LENGTH, USUAL_LENGTH}
    return {form for text in texts for length in lengths for form in encoded_forms(text, pieces, length)}
