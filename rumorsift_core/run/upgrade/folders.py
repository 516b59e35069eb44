"""Bringing a folder of an earlier format up to this one: copy, upgrade, check, swap."""

import json
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from rumorsift_core.database import Database
from rumorsift_core.errors import InputError, require
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.ledger import Ledger
from rumorsift_core.run.model import WEIGHTS, SavedModel, read_weights, write_description, write_weights
from rumorsift_core.run.scores import SAVED, read_saved_scores, write_saved_scores
from rumorsift_core.run.upgrade.encoders import facts_of_format_10, identity_of_format_10
from rumorsift_core.run.upgrade.facts import Facts, facts_of_format_8, facts_of_format_9, settings_of_format_8
from rumorsift_core.run.upgrade.models import upgrade_weights_file
from rumorsift_core.run.upgrade.rows import add_fingerprints
from rumorsift_core.run.upgrade.tables import JOURNAL_STEPS, LEDGER_STEPS
from rumorsift_core.storage import LEDGER, replacing

KEPT_WHOLE = ("labels", "rounds", "predictions", "posts", "rows", "post_notes", "changes", "fact_checks")
"""The tables that must have as many rows after an upgrade as before it."""
RENAMED = {"claims": "fact_checks"}


def upgrade_folder(folder: RunFolder) -> None:
    """Upgrade a run's folder in place. The caller holds its lock.

    The ledger is swapped last, and upgrading any other file twice does no harm. So after a kill the folder still has
    its old ledger, and the next opening starts again.
    """
    path = folder.path / LEDGER
    with replacing(path) as draft:
        version = _copy_ledger(path, draft)
        with closing(Ledger(draft)) as ledger:
            if version < 8:
                add_fingerprints(ledger)
            saved = ledger.model
        if version < 8:
            _upgrade_weights(folder, saved, version)
        if saved:
            write_description(folder.model, saved)
        _copy_scores(folder.path, folder.path)


def _upgrade_weights(folder: RunFolder, saved: SavedModel | None, version: int) -> None:
    settings = {}
    if saved:
        settings = saved.init_args
    for weights in [folder.model / WEIGHTS, *folder.all_staged(), *folder.path.glob("pretrained-*.safetensors")]:
        with suppress(InputError):  # weights that cannot be read are fitted again
            write_weights(weights, upgrade_weights_file(read_weights(weights), settings, version))


def upgraded_copy(folder: RunFolder, copy: Path) -> None:
    """Write a run's ledger and scores to another folder, in this format. Nothing in its own changes."""
    _copy_ledger(folder.path / LEDGER, copy / LEDGER)
    _copy_scores(folder.path, copy)


def upgrade_journal(path: Path, copy: Path) -> None:
    """Write a stream's journal in this format to an empty file."""
    with closing(Database(path)) as old:
        old.copy_to(copy)
    with closing(Database(copy)) as journal:
        _take_steps(journal, JOURNAL_STEPS)
        identity = json.dumps(upgraded_stream_identity(journal))
        with journal.transaction():
            journal.write("UPDATE facts SET value = ? WHERE name = 'identity'", [(identity,)])


def upgraded_stream_identity(old: Database) -> Facts | None:
    """Return the identity that an upgrade would give a journal."""
    return identity_of_format_10(_read_facts(old).get("identity"), None, {})


def upgraded_identity(old: Database) -> Facts | None:
    """Return the identity that an upgrade would give a ledger, at no cost in proportion to its posts."""
    facts = _read_facts(old)
    identity = facts.get("identity")
    if old.version < 4:
        facts["has_first_recipe"] = bool(old.value("SELECT 1 FROM labels"))
    if old.version < 8:
        identity = settings_of_format_8(facts, old.version).get("identity")
    if old.version >= 10:
        return identity
    if facts.get("eight_bits"):
        facts["arithmetic"] = "int8"
    return identity_of_format_10(identity, facts.get("arithmetic"), (facts.get("model") or {}).get("base_settings", {}))


def _copy_ledger(path: Path, copy: Path) -> int:
    """Write a ledger in this format to an empty file, and return the format that it had."""
    with closing(Database(path)) as old:
        old.copy_to(copy)
    with closing(Database(copy)) as ledger:
        version = ledger.version
        counts = _row_counts(ledger)
        _take_steps(ledger, LEDGER_STEPS)
        new_counts = _row_counts(ledger)
        is_whole = ledger.value("PRAGMA quick_check") == "ok" and counts.items() <= new_counts.items()
        require(is_whole, f"{path} is damaged, so it was not upgraded")
        facts = _read_facts(ledger)
        if version < 8:
            facts = facts_of_format_8(facts, version, new_counts["posts"], new_counts["rounds"])
        if version < 9:
            facts = facts_of_format_9(facts)
        if version < 10:
            facts = facts_of_format_10(facts)
        with ledger.transaction():
            ledger.connection.execute("DELETE FROM facts")
            ledger.write("INSERT INTO facts VALUES (?, ?)", [(name, json.dumps(facts[name])) for name in facts])
    return version


def _take_steps(copy: Database, steps: Mapping[int, str]) -> None:
    copy.connection.execute("PRAGMA journal_mode = MEMORY")  # a kill loses only the copy, and leaves nothing beside it
    for version, script in steps.items():
        if version >= copy.version:
            copy.connection.executescript(f"BEGIN; {script} PRAGMA user_version = {version + 1}; COMMIT;")


def _read_facts(ledger: Database) -> dict[str, Any]:
    return {name: json.loads(value) for name, value in ledger.select("SELECT name, value FROM facts")}


def _row_counts(ledger: Database) -> dict[str, int]:
    """Return the sizes of the tables that are kept whole, by their present names."""
    counts = {}
    for [table] in ledger.select("SELECT name FROM sqlite_master"):
        name = RENAMED.get(table, table)
        if name in KEPT_WHOLE:
            counts[name] = ledger.value(f"SELECT count(*) FROM {table}")
    return counts


def _copy_scores(folder: Path, copy: Path) -> None:
    with suppress(InputError):  # a new round gives them again
        scores = read_saved_scores(folder / SAVED)
        write_saved_scores(copy / SAVED, scores.assign(from_source=scores.get("from_source", False)))
