"""An open project."""

import copy
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from core.concepts import Concept, clean_code, concept_key
from core.identity import unique_ids
from core.images import FileState
from core.labels import State, Truth, cell_matrix
from core.project.database import open_database, transaction
from core.project.decisions import DecisionLog
from core.project.runs import RunShelf
from core.project.settings import Settings
from core.review import Status
from core.splits import Split, group_images, hold_out


@dataclass(frozen=True)
class ImageTable:
    """Columns indexed by image id. `problems` holds the reason for each unreadable image."""

    paths: list[str]
    splits: np.ndarray
    has_label_row: np.ndarray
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
        self.reload()

    def _connect(self) -> None:
        self._database = open_database(self.folder)
        self.settings = Settings(self._database)
        self.decisions = DecisionLog(self._database)
        self.runs = RunShelf(self.folder / "runs", self._database)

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
        self._database.close()

    def reload(self) -> None:
        """Takes up what another process has changed."""
        rows = self._database.execute("SELECT path, split, has_label_row FROM images ORDER BY id").fetchall()
        paths, splits, has_label_row = zip(*rows, strict=True)
        problems = dict(self._database.execute("SELECT id, problem FROM images WHERE problem IS NOT NULL"))
        self.images = ImageTable(list(paths), np.array(splits, "U5"), np.array(has_label_row, bool), problems)
        self.reload_concepts()
        self._imported = np.fromiter(self._database.execute("SELECT image, concept FROM labels"), (np.int32, 2))

    def reload_concepts(self) -> None:
        self.concepts = [Concept(*row) for row in self._database.execute("SELECT code, name FROM concepts ORDER BY id")]

    @cached_property
    def source(self) -> Path:
        absolute = Path(self.settings.get("source"))
        nearby = (self.folder / self.settings.get("source_from_project", absolute)).resolve()
        sample = self.images.paths[:: max(1, len(self.images) // 8)]
        return nearby if any((nearby / path).exists() for path in sample) else absolute

    def image_path(self, image: int) -> Path:
        return self.source / self.images.paths[image]

    def add_concepts(self, concepts: Sequence[Concept]) -> np.ndarray:
        """The ids of the concepts with these codes. Missing ones are made, and nameless ones take the name."""
        rows = [(concept_key(concept.code), clean_code(concept.code), concept.name) for concept in concepts]
        with transaction(self._database):
            self._database.executemany(
                "INSERT INTO concepts VALUES ((SELECT IFNULL(MAX(id) + 1, 0) FROM concepts), ?, ?, ?)"
                " ON CONFLICT (key) DO UPDATE SET name = excluded.name WHERE name = ''",
                rows,
            )
        self.reload_concepts()
        ids = dict(self._database.execute("SELECT key, id FROM concepts"))
        return np.array([ids[key] for key, _, _ in rows])

    def statuses(self) -> np.ndarray:
        return self.decisions.statuses(len(self.images))

    def truth(self) -> Truth:
        self._database.execute("BEGIN")  # one moment's view, though a reader goes on deciding in another process
        with self._database:
            self.reload_concepts()
            shape = (len(self.images), len(self.concepts))
            states = (State.PRESENT, State.ABSENT, State.UNSURE)
            decided = {state: cell_matrix(self.decisions.cells(state), shape) for state in states}
            confirmed = self.statuses() == Status.CONFIRMED
        return Truth.combine(cell_matrix(self._imported, shape), self.images.has_label_row, decided, confirmed)

    def groups(self) -> np.ndarray:
        """A number for each image, shared by one patient's or study's images and by identical files."""
        rows = self._database.execute("SELECT patient, study, digest FROM images ORDER BY id")
        patients, studies, digests = zip(*rows, strict=True)
        # A study matters only without a patient, and "study 1" of two patients must not join them.
        lone_studies = [None if patient else study for patient, study in zip(patients, studies, strict=True)]
        return group_images(patients, lone_studies, digests)

    def listed_order(self) -> dict[int, int]:
        return dict(self._database.execute("SELECT id, listed_at FROM images WHERE listed_at IS NOT NULL"))

    def file_states(self) -> list[FileState]:
        rows = self._database.execute("SELECT size, modified_ns, digest, problem FROM images ORDER BY id")
        return [FileState(*row) for row in rows]

    def update_file_states(self, states: Mapping[int, FileState]) -> None:
        if states:
            with transaction(self._database):
                self._database.executemany(
                    "UPDATE images SET size = ?, modified_ns = ?, digest = ?, problem = ? WHERE id = ?",
                    [(state.size, state.modified_ns, state.digest, state.problem, at) for at, state in states.items()],
                )
            self.reload()

    def top_up_validation(self) -> int:
        """Where the data came without a validation split, keeps one in step with the labels. Returns how many moved."""
        if not self.settings.get("holds_out_validation"):
            return 0
        moving = hold_out(self.images.splits, self.truth().complete & self.images.readable, self.groups())
        if len(moving):
            with transaction(self._database):
                self._database.executemany("UPDATE images SET split = 'valid' WHERE id = ?", moving[:, None].tolist())
            self.reload()
        return len(moving)
