"""Bringing a project of an earlier format up to date. Each step runs inside one transaction with all the others."""

import re
import sqlite3
from collections.abc import Callable
from pathlib import Path

from ccd.domain.groups import plain_key
from ccd.domain.path_groups import groups_from_paths
from ccd.domain.pseudonyms import hashed_key, salted_key
from ccd.storage.decisions import DecisionLog
from ccd.storage.images import ImageStore
from ccd.storage.run_identity import add_missing_identities
from ccd.storage.settings import Settings

_TO_FORMAT_2 = """
    ALTER TABLE images ADD series TEXT;
    ALTER TABLE images ADD table_patient TEXT;
    ALTER TABLE images ADD table_study TEXT;
    ALTER TABLE images ADD path_patient TEXT;
    ALTER TABLE images ADD path_study TEXT;
    ALTER TABLE images ADD split_source TEXT NOT NULL DEFAULT 'kept';
    ALTER TABLE images ADD fingerprint BLOB;
    CREATE TABLE label_scopes (id INTEGER PRIMARY KEY, concepts TEXT NOT NULL UNIQUE);
    ALTER TABLE images ADD label_scope INTEGER REFERENCES label_scopes;
    ALTER TABLE concepts ADD created_at INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE labels ADD unsure INTEGER NOT NULL DEFAULT 0;
    DROP INDEX edits_by_tick;
    ALTER TABLE edits RENAME tick TO logical_time;
    CREATE INDEX edits_by_time ON edits (logical_time);
    ALTER TABLE decisions ADD marks TEXT;
    ALTER TABLE standing RENAME TO current_decisions;
    ALTER TABLE current_decisions ADD marks TEXT
"""
_HASHED = re.compile(r"[0-9a-f]{20}")


def _to_format_2(database: sqlite3.Connection, folder: Path) -> None:
    for statement in _TO_FORMAT_2.split(";"):  # `executescript` would end the transaction
        database.execute(statement)
    _salt_keys(database)
    _infer_path_keys(database)
    # Format 1 let a blind confirmation override imported labels. Those are disputes now.
    query = "SELECT image FROM current_decisions JOIN edits ON id = edit WHERE concept = -1 AND blind"
    DecisionLog(database).settle(image for (image,) in database.execute(query))
    add_missing_identities(folder / "runs", database)


def _salt_keys(database: sqlite3.Connection) -> None:
    """Format 1 had one key for each: a header's as a bare hash, or a table's or folder's as plain text."""
    secret = bytes.fromhex(Settings(database).get("secret"))

    def by_source(key: str | None, is_dicom: bool) -> tuple[str | None, str | None]:
        if key is None or (is_dicom and _HASHED.fullmatch(key)):
            return salted_key(secret, key), None
        return None, salted_key(secret, hashed_key(plain_key(key)))

    query = "SELECT id, patient, study, is_dicom FROM images WHERE patient IS NOT NULL OR study IS NOT NULL"
    rows = []
    for image, patient, study, is_dicom in database.execute(query).fetchall():
        header_study, table_study = by_source(study, is_dicom)
        # "Study 1" of two patients must not join them.
        rows.append((*by_source(patient, is_dicom), header_study, None if patient else table_study, image))
    database.execute("PRAGMA secure_delete = ON")
    database.executemany(
        "UPDATE images SET patient = ?, table_patient = ?, study = ?, table_study = ? WHERE id = ?", rows
    )


def _infer_path_keys(database: sqlite3.Connection) -> None:
    """The stored splits stay, but folds and the judging of runs need to know the patients."""
    found = groups_from_paths([path for (path,) in database.execute("SELECT path FROM images ORDER BY id")])
    for field, keys in (("path_patient", found.named), ("path_study", found.inferred)):
        ImageStore(database).set_keys(field, {at: key for at, key in enumerate(keys) if key})


# The first turns format 1 into format 2. A released step never changes.
STEPS: list[Callable[[sqlite3.Connection, Path], None]] = [_to_format_2]
FORMAT_VERSION = len(STEPS) + 1


def migrate(database: sqlite3.Connection, folder: Path) -> None:
    database.execute("BEGIN IMMEDIATE")
    with database:
        ((version,),) = database.execute("PRAGMA user_version")  # another process may have been quicker
        for step in STEPS[version - 1 :]:
            step(database, folder)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
