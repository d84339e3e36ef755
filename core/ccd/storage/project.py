"""An open project."""

import copy
import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from ccd.domain.concepts import Concept, concept_key, concepts_by_spelling
from ccd.domain.image_ids import ImageIndex, unique_ids
from ccd.domain.labels import State, Truth, cell_matrix, widened
from ccd.domain.opinions import merged
from ccd.domain.review import Status
from ccd.domain.splits import Split, group_images, hold_out
from ccd.domain.thresholds import Rule
from ccd.imaging.loading import FileState
from ccd.storage.database import next_logical_time, open_database, transaction
from ccd.storage.decisions import DecisionLog
from ccd.storage.runs import IN_USE, RunStore
from ccd.storage.settings import Settings
from ccd.storage.vocabulary import Vocabulary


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


def source_settings(folder: Path, source: Path) -> dict[str, str]:
    """Both ways to the images are kept, so that a project opens after moving alone or along with them."""
    settings = {"source": str(source)}
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        settings["source_from_project"] = Path(os.path.relpath(source, folder)).as_posix()
    return settings


class Project:
    """Every change is one transaction, on disk when the call returns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.cache_folder = self.folder / "cache"
        self._connect()
        try:
            self.reload()
        except BaseException:
            self.close()
            raise

    def _connect(self) -> None:
        self.database = open_database(self.folder)
        self.settings = Settings(self.database)
        self.decisions = DecisionLog(self.database)
        self.vocabulary = Vocabulary(self.database)
        self.runs = RunStore(self.folder / "runs", self.database)

    def for_another_thread(self) -> Callable[[], "Project"]:
        """Opens the project again, but shares the tables that were read already, which nothing changes in place."""
        twin = copy.copy(self)

        def connect() -> Project:
            twin._connect()
            return twin

        return connect

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def reload(self) -> None:
        """Takes up what another process has changed."""
        with self.snapshot():
            # Rows joined by SQLite and split by NumPy are read some ten times faster than rows one by one.
            ((paths, flags),) = self.database.execute(
                "SELECT json_group_array(path), group_concat(char(48 + (split = 'valid') + 2 * (split = 'test')"
                " + 4 * has_label_row + 8 * is_dicom), '') FROM (SELECT * FROM images ORDER BY id)"
            )
            problems = dict(self.database.execute("SELECT id, problem FROM images WHERE problem IS NOT NULL"))
            ((labels,),) = self.database.execute("SELECT group_concat(image << 16 | concept) FROM labels")
            self.reload_concepts()
            self.revision_read = self.revision()
        bits = np.frombuffer((flags or "").encode(), np.uint8) - 48
        splits = np.array(list(Split), "U5")[bits & 3]
        self.images = ImageTable(json.loads(paths), splits, bits & 4 > 0, bits & 8 > 0, problems)
        cells = np.column_stack(np.divmod(np.fromstring(labels or "", np.int64, sep=","), 1 << 16))
        kept = [at if each.merged_into is None else each.merged_into for at, each in enumerate(self.concepts)]
        cells[:, 1] = np.array(kept, np.int64)[cells[:, 1]]
        self._imported = cell_matrix(cells, (len(self.images), len(self.concepts)))
        self._commonest: list[int] = []
        vars(self).pop("source", None)

    def reload_concepts(self) -> None:
        self.concepts = self.vocabulary.concepts()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """One view of the project, though another process goes on changing it."""
        self.database.execute("SAVEPOINT moment")
        try:
            yield
        finally:
            self.database.execute("RELEASE moment")

    @cached_property
    def source(self) -> Path:
        absolute = Path(self.settings.get("source"))
        nearby = (self.folder / self.settings.get("source_from_project", absolute)).resolve()
        sample = self.images.paths[:: max(1, len(self.images) // 8)]
        return nearby if any((nearby / path).exists() for path in sample) else absolute

    def image_path(self, image: int) -> Path:
        return self.source / self.images.paths[image]

    def add_concepts(self, concepts: Sequence[Concept]) -> np.ndarray:
        ids = self.vocabulary.add(concepts)
        self.reload_concepts()
        return np.array(ids, np.int64)

    def concept_called(self, typed: str) -> int:
        """The concept with this code or name, which is made if there is none."""
        if (concept := concepts_by_spelling(self.concepts).get(concept_key(typed))) is None:
            concept = int(self.add_concepts([Concept(typed)])[0])
        return merged(concept, self.decisions.merges())

    def merge_concepts(self, concept: int, target: int) -> None:
        """Runs that were trained before stop suggesting the merged concept."""
        with transaction(self.database):
            self.vocabulary.merge(concept, target)
            for record in self.runs.records():
                thresholds = self.runs.threshold_sets(record.run)[IN_USE]
                self.runs.store_thresholds(record.run, thresholds.with_rules({concept: Rule(off=True)}))
        self.reload()

    def frequencies(self) -> np.ndarray:
        """Roughly how many images have each concept: labels and decisions together."""
        decided = self.decisions.cells(State.PRESENT)[:, 1]
        return np.bincount(np.concatenate([self._imported.indices, decided]), minlength=len(self.concepts))

    def usual_concepts(self, count: int) -> list[int]:
        """The commonest among the imported labels, or else the first to be added. They stay the same all day."""
        if len(self._commonest) != len(self.concepts):
            counts = np.bincount(self._imported.indices, minlength=len(self.concepts))
            self._commonest = np.argsort(-counts, kind="stable").tolist()
        return list(islice((at for at in self._commonest if self.concepts[at].merged_into is None), count))

    def revision(self) -> int:
        """It grows with each transaction, so a window can tell when another process has changed the project."""
        return int(self.settings.get("revision", 0))

    def statuses(self, only_of: str | None = None) -> np.ndarray:
        return self.decisions.statuses(len(self.images), only_of)

    def truth(self) -> Truth:
        with self.snapshot():
            self.reload_concepts()
            shape = (len(self.images), len(self.concepts))
            cells = {state: self.decisions.cells(state) for state in (State.PRESENT, State.ABSENT, State.UNSURE)}
            confirmed = self.statuses() == Status.CONFIRMED
        decided = {state: cell_matrix(pairs[pairs[:, 0] < shape[0]], shape) for state, pairs in cells.items()}
        return Truth.combine(widened(self._imported, shape[1]), self.images.has_label_row, decided, confirmed)

    def groups(self, by_content: bool = True) -> np.ndarray:
        """A number for each image, shared by one patient's or study's images and by identical files."""
        rows = self._column("patient, study, digest")
        patients, studies, digests = zip(*rows, strict=True)
        # A study matters only without a patient, and "study 1" of two patients must not join them.
        lone_studies = [None if patient else study for patient, study in zip(patients, studies, strict=True)]
        return group_images(patients, lone_studies, *[digests] * by_content)

    def digests(self) -> list[str | None]:
        """Of each image's content. None for an unreadable one."""
        return [digest for (digest,) in self._column("IIF(problem IS NULL, digest, NULL)")]

    def aliases(self) -> list[str]:
        return [alias for (alias,) in self._column("alias")]

    def exported_ids(self, identify: bool) -> list[str]:
        """The names of DICOM files and their folders often hold a patient's, so they leave only on request."""
        if identify or not self.images.is_dicom.any():
            return self.images.ids
        return np.where(self.images.is_dicom, self.aliases(), self.images.ids).tolist()

    def image_index(self) -> ImageIndex:
        return ImageIndex(self.images.paths, self.aliases() if self.images.is_dicom.any() else ())

    def _column(self, columns: str) -> sqlite3.Cursor:
        """Of the images that were there at the last reload."""
        return self.database.execute(f"SELECT {columns} FROM images WHERE id < ? ORDER BY id", (len(self.images),))

    def unmatched_rows(self) -> list[tuple[str, int, str]]:
        return self.database.execute("SELECT file, line, name FROM unmatched").fetchall()

    def changed_images(self) -> dict[int, datetime]:
        """When each file's content was last found to have changed."""
        rows = self.database.execute("SELECT id, changed_at FROM images WHERE changed_at IS NOT NULL")
        return {image: datetime.fromtimestamp(logical_time / 1e6, UTC) for image, logical_time in rows}

    def changed_since_review(self) -> dict[int, datetime]:
        return {at: when for at, when in self.changed_images().items() if self.decisions.annotations(at).is_stale}

    def listed_order(self) -> dict[int, int]:
        return dict(self.database.execute("SELECT id, listed_at FROM images WHERE listed_at IS NOT NULL"))

    def file_states(self) -> list[FileState]:
        return [FileState(*row) for row in self._column("size, modified_ns, digest, problem")]

    def update_file_states(self, states: Mapping[int, FileState]) -> None:
        """A file that cannot be read keeps its last digest, by which it can be found again."""
        if states:
            with transaction(self.database):
                logical_time = next_logical_time(self.database)
                self.database.executemany(
                    "UPDATE images SET size = :size, modified_ns = :modified_ns, problem = :problem,"
                    " changed_at = IIF(digest != :digest, :tick, changed_at), digest = IFNULL(:digest, digest),"
                    " is_dicom = is_dicom OR :is_dicom, patient = IFNULL(patient, :patient),"
                    " study = IFNULL(study, :study) WHERE id = :id",
                    (asdict(state) | {"id": at, "tick": logical_time} for at, state in states.items()),
                )
            self.reload()

    def top_up_validation(self) -> int:
        """Where the data came without a validation split, keeps one in step with the labels. Returns how many moved."""
        if not self.settings.get("holds_out_validation"):
            return 0
        moving = hold_out(self.images.splits, self.truth().complete & self.images.readable, self.groups())
        self._move_to_validation(moving)
        return len(moving)

    def follow_validation_groups(self, images: Sequence[int]) -> None:
        """Those of these training images whose patient, study or content is in the validation split join it."""
        groups, chosen = self.groups(), np.array(images, np.int64)
        self._move_to_validation(chosen[np.isin(groups[chosen], groups[self.images.in_split(Split.VALID)])])

    def _move_to_validation(self, images: np.ndarray) -> None:
        if len(images):
            with transaction(self.database):
                self.database.executemany("UPDATE images SET split = 'valid' WHERE id = ?", images[:, None].tolist())
            self.reload()
