"""Rotating copies of a project's database."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from ccd.base.errors import DamagedProject, UserError, explain, is_damage
from ccd.base.files import STAGING_PREFIX, staged_file
from ccd.storage.database import DATABASE_NAME, open_database
from ccd.storage.project import Project
from ccd.storage.settings import Settings

BACKUPS_KEPT = 8
_STAMP = "%Y-%m-%d %H.%M.%S.%f"
# Copied a step at a time, so that a reader's next decision need not wait for the whole.
_PAGES_AT_ONCE = 2048


def backups_of(folder: Path) -> list[Path]:
    """The latest first."""
    return sorted((folder / "backups").glob("[0-9]*.sqlite"), reverse=True)


def made_at(backup: Path) -> str:
    return f"{datetime.fromtimestamp(backup.stat().st_mtime):%Y-%m-%d %H:%M}"


def _is_sound(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(path)) as database:
            database.execute("SELECT 1 FROM decisions LIMIT 1")
            return database.execute("PRAGMA quick_check(1)").fetchall() == [("ok",)]
    except sqlite3.DatabaseError as error:
        if is_damage(error) or error.sqlite_errorname == "SQLITE_ERROR":
            return False
        raise


def _revision(backup: Path) -> int | None:
    with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(backup)) as database:
        return Settings(database).get("revision")
    return None


def back_up(folder: Path) -> None:
    """If anything has changed. A damaged database raises DamagedProject, and never pushes a sound backup out."""
    (folder / "backups").mkdir(exist_ok=True)
    with closing(open_database(folder)) as database:
        if any(_revision(path) == Settings(database).get("revision") for path in backups_of(folder)[:1]):
            return
    with staged_file(folder / "backups" / f"{datetime.now(UTC):{_STAMP}}.sqlite") as staging:
        with closing(open_database(folder)) as database, closing(sqlite3.connect(staging)) as copy:
            database.backup(copy, pages=_PAGES_AT_ONCE)
        if not _is_sound(staging):
            raise DamagedProject
    abandoned = [p for p in (folder / "backups").glob(f"{STAGING_PREFIX}*") if made_at(p)[:10] < f"{datetime.now():%F}"]
    for old in backups_of(folder)[BACKUPS_KEPT:] + abandoned:
        old.unlink(missing_ok=True)


@contextmanager
def backed_up(folder: Path) -> Iterator[None]:
    """Around a change that cannot be undone: one backup is the way back, and the next one holds the result.

    The first costs nothing where the last such change left one.
    """
    back_up(folder)
    yield
    try:
        back_up(folder)
    except (OSError, sqlite3.OperationalError) as error:
        raise UserError(f"The change is saved, but no backup of it was made. {explain(error) or error}") from error


def restore(folder: Path, backup: Path | None = None) -> str:
    """From the latest sound backup, unless one is named. The database that it replaces is kept beside it."""
    current = folder / DATABASE_NAME
    if backup is None and current.exists() and _is_sound(current):
        raise UserError(
            f"The database is sound. To go back all the same, name a file of {folder / 'backups'} with --backup."
        )
    backup = next(
        (path for path in ([backup] if backup else backups_of(folder)) if path.is_file() and _is_sound(path)), None
    )
    if backup is None:
        raise UserError(f"There is no sound backup in {folder / 'backups'}. Restore the project from your own copies.")
    aside = folder / f"replaced {datetime.now(UTC):{_STAMP}}.sqlite"
    with staged_file(current) as staging:
        shutil.copyfile(backup, staging)
        for suffix in ("", "-journal"):
            if (path := current.with_name(current.name + suffix)).exists():
                path.rename(aside.with_name(aside.name + suffix))
    when = made_at(backup)
    with Project(folder) as project:
        project.runs.adopt_unlisted()
    back_up(folder)  # or the next restore would bring back what this one has undone
    kept = f"is only in “{aside.name}”" if aside.exists() else "is lost"
    return (
        f"Restored the backup of {when}. Later runs are kept. Whatever else has changed since then (decisions,"
        f" labels, concepts, patients, splits, new images or saved thresholds) {kept}."
    )
