"""Which images and concepts a run's rows and columns are, in terms that hold in any database.

Ids are only positions. After a restore, the same id may be given to another image or concept.
"""

import json
import sqlite3
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ccd.base.files import staged_file
from ccd.base.versions import check_format
from ccd.domain.concepts import concept_key
from ccd.domain.pseudonyms import ALIAS_LENGTH

RUN_FORMAT = 2
_FILE = "identity.npz"


@dataclass(frozen=True)
class RunIdentity:
    """The alias of each row of a run's scores, and the code of each column."""

    aliases: np.ndarray
    codes: list[str]

    @classmethod
    def of_ids(cls, database: sqlite3.Connection, images: np.ndarray, concepts: np.ndarray) -> "RunIdentity":
        codes = dict(database.execute("SELECT id, code FROM concepts"))
        return cls(stored_aliases(database)[images], [codes[concept] for concept in concepts.tolist()])

    @classmethod
    def read(cls, folder: Path) -> "RunIdentity | None":
        """None for a run of format 1 whose folder could not be written to."""
        if not (folder / _FILE).exists():
            return None
        with (folder / _FILE).open("rb") as file, np.load(file) as arrays:
            check_format(f"Run {folder.name}", int(arrays["format"]), RUN_FORMAT)
            return cls(arrays["aliases"], json.loads(arrays["codes"].item()))

    def write(self, folder: Path) -> None:
        with staged_file(folder / _FILE) as staging, staging.open("wb") as file:
            np.savez(file, format=RUN_FORMAT, aliases=self.aliases, codes=json.dumps(self.codes).encode())

    def image_ids(self, aliases: np.ndarray, likely: np.ndarray) -> np.ndarray:
        """Each row's id among the project's `aliases`, or -1. The `likely` ids are tried first, which is quicker."""
        if likely[-1] < len(aliases) and np.array_equal(aliases[likely], self.aliases):
            return likely
        order = np.argsort(aliases)
        found = order[np.minimum(np.searchsorted(aliases, self.aliases, sorter=order), len(order) - 1)]
        return np.where(aliases[found] == self.aliases, found, -1)


def stored_aliases(database: sqlite3.Connection) -> np.ndarray:
    """Of all images, as bytes."""
    ((joined,),) = database.execute("SELECT group_concat(alias, '') FROM (SELECT alias FROM images ORDER BY id)")
    return np.frombuffer((joined or "").encode(), f"S{ALIAS_LENGTH}")


def add_missing_identities(runs_folder: Path, database: sqlite3.Connection) -> None:
    """For runs of format 1, whose ids are those of the database that they were made with."""
    aliases, keys = stored_aliases(database), dict(database.execute("SELECT key, concept FROM concept_keys"))
    listed = {run for (run,) in database.execute("SELECT id FROM runs")}
    for folder in runs_folder.glob("[0-9]*-*"):
        with suppress(Exception):  # a damaged or read-only run must not keep the project from opening
            if not (folder / _FILE).exists():
                images, concepts = np.load(folder / "images.npy"), np.load(folder / "concepts.npy")
                # A run that came after the restored backup may have images that the database lacks.
                known = np.append(aliases, b"")[np.minimum(images, len(aliases))]
                codes = _modelled_codes(folder, concepts, keys, folder.name in listed)
                RunIdentity(known, codes or RunIdentity.of_ids(database, images[:0], concepts).codes).write(folder)


def _modelled_codes(folder: Path, concepts: np.ndarray, keys: dict[str, int], is_listed: bool) -> list[str] | None:
    """The codes that the run's own detector names, if the database disagrees with them about its columns."""
    manifest = folder / "detector" / "detector.json"
    if not manifest.exists():
        return None
    codes = [code for code, _ in json.loads(manifest.read_bytes())["concepts"]]
    if sorted(keys.get(concept_key(code), -1) for code in codes) == concepts.tolist():
        return None
    # A trained detector lists its concepts in the order of the columns. One that was applied need not.
    if "applied_from" not in json.loads((folder / "record.json").read_bytes())[0]["details"]:
        return codes
    if is_listed:
        return None
    raise LookupError("the run's columns cannot be told")
