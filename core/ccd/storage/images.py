"""The table of images: their files, splits, and the keys that tie them to patients."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ccd.domain.groups import GroupKeys
from ccd.domain.hold_out import SplitSource
from ccd.domain.image_ids import is_displaced, unique_ids
from ccd.domain.privacy import lies_in_archive
from ccd.domain.pseudonyms import hashed_key, image_alias, salted_key
from ccd.domain.splits import Split
from ccd.imaging.copies import first_copies
from ccd.imaging.fingerprint import stack_fingerprints
from ccd.imaging.loading import FileState
from ccd.storage.settings import Settings
from ccd.storage.transactions import next_logical_time

_HEADER_KEYS = ("patient", "study", "series")
_STATE = "size, modified_ns, digest, problem, is_dicom, NULL, NULL, NULL, fingerprint"
# Keys and digests are evenly spread, and their first two digits are the same in every project.
# A guessed key counts only where it is shared: a few new files can bring about a guess for every image.
_DRAW = (
    "substr(COALESCE(patient, table_patient, path_patient, study, table_study, IIF(path_study IN"
    " (SELECT path_study FROM images WHERE path_study NOT NULL GROUP BY 1 HAVING COUNT(*) > 1), path_study, NULL),"
    " digest, 'ff'), 1, 2)"
)
_COPIES = "copies"


@dataclass(frozen=True, eq=False)
class ImageTable:
    """Columns indexed by image id. `problems` holds the reason for each unreadable image."""

    paths: list[str]
    splits: np.ndarray
    has_label_row: np.ndarray
    is_dicom: np.ndarray
    problems: dict[int, str]

    def __len__(self) -> int:
        return len(self.paths)

    @cached_property
    def ids(self) -> list[str]:
        """For the window. Whatever is printed or written takes its names from `ImageStore.names`."""
        return unique_ids(self.paths)

    @cached_property
    def readable(self) -> np.ndarray:
        readable = np.ones(len(self), bool)
        readable[list(self.problems)] = False
        return readable

    @cached_property
    def displaced(self) -> np.ndarray:
        """The mask of the missing images whose file now holds another picture."""
        displaced = np.zeros(len(self), bool)
        displaced[[at for at in self.problems if is_displaced(self.paths[at])]] = True
        return displaced

    @cached_property
    def has_dicom(self) -> bool:
        """Then any path, or id in a table, may name a patient."""
        return bool(self.is_dicom.any())

    @cached_property
    def is_private(self) -> np.ndarray:
        """The mask of the images whose file names leave the project only on request."""
        private = lies_in_archive(self.paths, self.is_dicom)
        if self.has_dicom and not private.all():
            return private | np.array(["/" in image_id for image_id in self.ids])
        return private

    def in_split(self, split: Split | None) -> np.ndarray:
        """A mask. None stands for all splits."""
        return np.ones(len(self), bool) if split is None else self.splits == split


class ImageStore:
    """The caller holds the transaction of each change.

    Readers take the `count` of the images that the caller knows: another process may have added more.
    """

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    @cached_property
    def _secret(self) -> bytes:
        return bytes.fromhex(Settings(self._database).get("secret"))

    def count(self) -> int:
        return int(self._database.execute("SELECT COUNT(*) FROM images").fetchone()[0])

    def table(self) -> ImageTable:
        # Rows joined by SQLite and split by NumPy are read some ten times faster than rows one by one.
        ((paths, flags),) = self._database.execute(
            "SELECT json_group_array(path), group_concat(char(48 + (split = 'valid') + 2 * (split = 'test')"
            " + 4 * has_label_row + 8 * is_dicom), '') FROM (SELECT * FROM images ORDER BY id)"
        )
        problems = dict(self._database.execute("SELECT id, problem FROM images WHERE problem IS NOT NULL"))
        bits = np.frombuffer((flags or "").encode(), np.uint8) - 48
        return ImageTable(
            json.loads(paths), np.array(list(Split), "U5")[bits & 3], bits & 4 > 0, bits & 8 > 0, problems
        )

    def _rows(self, columns: str, count: int) -> sqlite3.Cursor:
        return self._database.execute(f"SELECT {columns} FROM images WHERE id < ? ORDER BY id", (count,))

    def _columns(self, count: int, *columns: str) -> list[list[Any]]:
        arrays = ", ".join(f"json_group_array({column})" for column in columns)
        query = f"SELECT {arrays} FROM (SELECT * FROM images WHERE id < ? ORDER BY id)"
        return list(map(json.loads, self._database.execute(query, (count,)).fetchone()))

    def names(self, images: ImageTable, identify: bool) -> list[str]:
        """What every message and export calls each image: its id, or an alias where that may name a patient."""
        if identify or not images.has_dicom:
            return images.ids
        aliases = self.aliases(len(images))
        return aliases if images.is_private.all() else np.where(images.is_private, aliases, images.ids).tolist()

    def digests(self, count: int) -> list[str | None]:
        """None for an unreadable image."""
        return self._columns(count, "IIF(problem IS NULL, digest, NULL)")[0]

    def last_digests(self, count: int) -> list[str | None]:
        """Also of the images that are missing now. None for one that was never readable."""
        return self._columns(count, "digest")[0]

    def aliases(self, count: int) -> list[str]:
        return self._columns(count, "alias")[0]

    def fingerprints(self, count: int) -> list[bytes | None]:
        return [value for (value,) in self._rows("fingerprint", count)]

    def copies(self, count: int) -> np.ndarray:
        """For each image, the first that shows the same picture."""
        firsts = np.arange(count)
        images, originals = np.array(Settings(self._database).get(_COPIES, [[], []]), np.int64)
        firsts[images[images < count]] = originals[images < count]
        return firsts

    def link_copies(self) -> None:
        """Call it once images were added or their fingerprints have changed."""
        firsts = first_copies(stack_fingerprints(self.fingerprints(self.count())))
        images = np.flatnonzero(firsts != np.arange(len(firsts)))
        Settings(self._database).update(**{_COPIES: [images.tolist(), firsts[images].tolist()]})

    def keys(self, count: int) -> dict[str, Sequence[str | None]]:
        """The salted keys of all images, by the fields of `GroupKeys`."""
        return dict(zip(GroupKeys._fields, self._columns(count, *GroupKeys._fields), strict=True))

    def draws(self, count: int) -> np.ndarray:
        """For each image a number from 0 to 255, drawn by its patient's key or else by its content."""
        return np.frombuffer(bytes.fromhex("".join(self._columns(count, _DRAW)[0])), np.uint8)

    def in_tenth(self, count: int) -> np.ndarray:
        """The mask of the tenth of the patients that are the first to be held out."""
        return self.draws(count) < 256 / 10

    def split_sources(self, count: int) -> np.ndarray:
        return np.array(self._columns(count, "split_source")[0], "U6")

    def file_states(self, count: int) -> list[FileState]:
        return [FileState(*row) for row in self._rows(_STATE, count)]

    def file_state(self, image: int) -> FileState:
        return FileState(*self._database.execute(f"SELECT {_STATE} FROM images WHERE id = ?", (image,)).fetchone())

    def sample(self, size: int) -> dict[str, FileState]:
        """Up to `size` readable images, evenly spread, by path."""
        query = f"SELECT path, {_STATE} FROM images WHERE id >= ? AND problem IS NULL ORDER BY id LIMIT 1"
        count = self.count()
        rows = (row for step in range(size) for row in self._database.execute(query, (count * step // size,)))
        return {path: FileState(*state) for path, *state in rows}

    def changed(self) -> dict[int, datetime]:
        """When each file's content was last found to have changed."""
        rows = self._database.execute("SELECT id, changed_at FROM images WHERE changed_at IS NOT NULL")
        return {image: datetime.fromtimestamp(time / 1e6, UTC) for image, time in rows}

    def listed_order(self) -> dict[int, int]:
        return dict(self._database.execute("SELECT id, listed_at FROM images WHERE listed_at IS NOT NULL"))

    def add(self, files: Mapping[str, FileState]) -> range:
        """Adds the files, by path, as training images with no given split. Returns their ids."""
        first = self.count()
        ids, taken = range(first, first + len(files)), set(self.aliases(first))

        def row(at: int, path: str, file: FileState) -> tuple[object, ...]:
            attempt = 0
            while (alias := image_alias(self._secret, path, file.digest, attempt)) in taken:
                attempt += 1  # an identical file had this path before it was moved
            state = file.size, file.modified_ns, file.digest, file.problem, file.is_dicom, file.fingerprint
            return at, path, alias, *state, *(salted_key(self._secret, getattr(file, key)) for key in _HEADER_KEYS)

        self._database.executemany(
            "INSERT INTO images (has_label_row, split, split_source, id, path, alias, size, modified_ns, digest,"
            f" problem, is_dicom, fingerprint, patient, study, series) VALUES (0, 'train', 'chosen'{', ?' * 12})",
            map(row, ids, files, files.values()),
        )
        return ids

    def update_states(self, states: Mapping[int, FileState]) -> None:
        """A file that cannot be read keeps its last digest, by which it can be found again."""
        time = next_logical_time(self._database)
        self._database.executemany(
            "UPDATE images SET size = :size, modified_ns = :modified_ns, problem = :problem,"
            " changed_at = IIF(digest != :digest, :time, changed_at), digest = IFNULL(:digest, digest),"
            " fingerprint = IFNULL(:fingerprint, fingerprint), is_dicom = is_dicom OR :is_dicom,"
            " patient = IFNULL(:patient, patient), study = IFNULL(:study, study), series = IFNULL(:series, series)"
            " WHERE id = :id",
            (
                asdict(state)
                | {"id": at, "time": time}
                | {key: salted_key(self._secret, getattr(state, key)) for key in _HEADER_KEYS}
                for at, state in states.items()
            ),
        )

    def salted(self, key: str | None) -> str | None:
        """A key of a table or a path, as it is stored."""
        return key and salted_key(self._secret, hashed_key(key))

    def set_keys(self, field: str, keys: Mapping[int, str | None]) -> None:
        """`field` is one of `GroupKeys`. The keys are given as text."""
        salted = {key: self.salted(key) for key in set(keys.values())}
        self._set(field, {at: salted[key] for at, key in keys.items()})

    def move(self, paths: Mapping[int, str]) -> None:
        self._set("path", paths)

    def set_listed_order(self, places: Mapping[int, int]) -> None:
        self._set("listed_at", places)

    def set_splits(self, splits: Mapping[int, tuple[str, SplitSource]]) -> None:
        rows = [(*split, at) for at, split in splits.items()]
        self._database.executemany("UPDATE images SET split = ?, split_source = ? WHERE id = ?", rows)

    def _set(self, column: str, values: Mapping[int, object]) -> None:
        rows = zip(values.values(), values, strict=True)
        self._database.executemany(f"UPDATE images SET {column} = ? WHERE id = ?", rows)
