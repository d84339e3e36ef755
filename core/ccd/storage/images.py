"""The table of images: their files, splits, and the keys that tie them to patients."""

import json
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np

from ccd.domain.image_ids import unique_ids
from ccd.domain.pseudonyms import image_alias, salted_key
from ccd.domain.splits import Split
from ccd.imaging.loading import FileState
from ccd.storage.settings import Settings
from ccd.storage.transactions import next_logical_time

KEY_COLUMNS = ("patient", "study", "series", "table_patient", "table_study", "path_patient", "path_study")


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
        return unique_ids(self.paths)

    @cached_property
    def readable(self) -> np.ndarray:
        readable = np.ones(len(self), bool)
        readable[list(self.problems)] = False
        return readable

    def in_split(self, split: Split | None) -> np.ndarray:
        """A mask. None stands for all splits."""
        return np.ones(len(self), bool) if split is None else self.splits == split


@dataclass(frozen=True, slots=True)
class NewImage:
    """`keys` are hashed, and by the column that they go in. Those of its header come with the `file`."""

    path: str
    file: FileState
    split: Split
    is_split_given: bool
    keys: Mapping[str, str | None]
    listed_at: int | None = None


class ImageStore:
    """The caller holds the transaction of each change."""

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
        """Of the first `count` images: another process may have added more since the table was read."""
        return self._database.execute(f"SELECT {columns} FROM images WHERE id < ? ORDER BY id", (count,))

    def _values(self, column: str, count: int) -> list[Any]:
        return [value for (value,) in self._rows(column, count)]

    def digests(self, count: int) -> list[str | None]:
        """None for an unreadable image."""
        return self._values("IIF(problem IS NULL, digest, NULL)", count)

    def aliases(self, count: int) -> list[str]:
        return self._values("alias", count)

    def fingerprints(self, count: int) -> list[bytes | None]:
        return self._values("fingerprint", count)

    def keys(self, count: int) -> dict[str, Sequence[str | None]]:
        """The salted keys of all images, by column."""
        return dict(zip(KEY_COLUMNS, zip(*self._rows(", ".join(KEY_COLUMNS), count), strict=True), strict=True))

    def in_tenth(self, count: int) -> np.ndarray:
        """The mask of a tenth of the patients. Keys and digests are evenly spread, so their first digits pick it."""
        key = "COALESCE(patient, table_patient, path_patient, study, table_study, path_study, digest, 'z')"
        return np.array(self._values(f"{key} < '1a'", count), bool)

    def file_states(self, count: int) -> list[FileState]:
        columns = "size, modified_ns, digest, problem, is_dicom, NULL, NULL, NULL, fingerprint"
        return [FileState(*row) for row in self._rows(columns, count)]

    def changed(self) -> dict[int, datetime]:
        """When each file's content was last found to have changed."""
        rows = self._database.execute("SELECT id, changed_at FROM images WHERE changed_at IS NOT NULL")
        return {image: datetime.fromtimestamp(time / 1e6, UTC) for image, time in rows}

    def listed_order(self) -> dict[int, int]:
        return dict(self._database.execute("SELECT id, listed_at FROM images WHERE listed_at IS NOT NULL"))

    def add(self, images: Sequence[NewImage]) -> range:
        """Returns their ids."""
        first = self.count()
        ids, taken = range(first, first + len(images)), set(self.aliases(first))

        def row(at: int, image: NewImage) -> tuple[object, ...]:
            file, attempt = image.file, 0
            while (alias := image_alias(self._secret, image.path, file.digest, attempt)) in taken:
                attempt += 1  # an identical file had this path before it was moved
            keys = {"patient": file.patient, "study": file.study, "series": file.series, **image.keys}
            split = image.split, "given" if image.is_split_given else "chosen", image.listed_at
            state = file.size, file.modified_ns, file.digest, file.problem, file.is_dicom, file.fingerprint
            return at, image.path, alias, *split, *state, *(salted_key(self._secret, keys.get(k)) for k in KEY_COLUMNS)

        self._database.executemany(
            "INSERT INTO images (has_label_row, id, path, alias, split, split_source, listed_at, size, modified_ns,"
            f" digest, problem, is_dicom, fingerprint, {', '.join(KEY_COLUMNS)}) VALUES (0{', ?' * 19})",
            map(row, ids, images),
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
                | {key: salted_key(self._secret, getattr(state, key)) for key in KEY_COLUMNS[:3]}
                for at, state in states.items()
            ),
        )

    def move(self, paths: Mapping[int, str]) -> None:
        self._database.executemany("UPDATE images SET path = ? WHERE id = ?", [(p, at) for at, p in paths.items()])

    def set_split(self, images: Iterable[int], split: Split) -> None:
        self._database.executemany("UPDATE images SET split = ? WHERE id = ?", [(split, int(at)) for at in images])
