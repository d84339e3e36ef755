"""An open project."""

import copy
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from ccd.domain.concepts import Concept, concept_key, concepts_by_spelling
from ccd.domain.image_ids import ImageIndex
from ccd.domain.labels import ImportedLabels, State, Truth, cell_matrix
from ccd.domain.opinions import WHOLE_IMAGE, merged
from ccd.domain.review import Status
from ccd.domain.splits import Split, group_images, hold_out
from ccd.imaging.fingerprint import stack_fingerprints
from ccd.imaging.loading import FileState
from ccd.storage.database import open_database
from ccd.storage.decisions import DecisionLog
from ccd.storage.images import ImageStore
from ccd.storage.labels import LabelStore
from ccd.storage.runs import RunStore
from ccd.storage.settings import Settings
from ccd.storage.transactions import transaction
from ccd.storage.vocabulary import Vocabulary

# With so many imported validation labels, no image need be read without suggestions.
_ENOUGH_TO_VALIDATE = 30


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
        self.image_store = ImageStore(self.database)
        self.labels = LabelStore(self.database)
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
            self.images = self.image_store.table()
            self.reload_concepts()
            self._imported = self.labels.matrices(self.images.has_label_row, self.concepts)
            self.revision_read = self.revision()
        self._commonest: list[int] = []
        for name in ("source", "reserved"):
            vars(self).pop(name, None)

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
        self.vocabulary.merge(concept, target)
        self.reload()

    def frequencies(self) -> np.ndarray:
        """Roughly how many images have each concept: labels and decisions together."""
        decided = self.decisions.cells(State.PRESENT)[:, 1]
        return np.bincount(np.concatenate([self._imported.present.indices, decided]), minlength=len(self.concepts))

    def usual_concepts(self, count: int) -> list[int]:
        """The commonest among the imported labels, or else the first to be added. They stay the same all day."""
        if len(self._commonest) != len(self.concepts):
            counts = np.bincount(self._imported.present.indices, minlength=len(self.concepts))
            self._commonest = np.argsort(-counts, kind="stable").tolist()
        return list(islice((at for at in self._commonest if self.concepts[at].merged_into is None), count))

    def revision(self) -> int:
        """It grows with each transaction, so a window can tell when another process has changed the project."""
        return int(self.settings.get("revision", 0))

    def statuses(self, only_of: str | None = None) -> np.ndarray:
        return self.decisions.statuses(len(self.images), only_of)

    def truth(self) -> Truth:
        """Readers' decisions, laid over the imported labels."""
        return self._truth(with_assisted=True)

    def independent_truth(self) -> Truth:
        """As `truth`, without what readers labelled while suggestions were on screen. Only this may judge a run.

        A correction of an imported label counts: no suggestion is ever ticked over a label.
        """
        return self._truth(with_assisted=False)

    def _truth(self, with_assisted: bool) -> Truth:
        with self.snapshot():
            self.reload_concepts()
            shape = (len(self.images), len(self.concepts))
            cells = {state: self.decisions.cells(state) for state in (State.PRESENT, State.ABSENT, State.UNSURE)}
            confirmed = self.statuses() == Status.CONFIRMED
            assisted = cells[State.PRESENT][:0] if with_assisted else self.decisions.assisted_cells()
        decided = {state: cell_matrix(pairs[pairs[:, 0] < shape[0]], shape) for state, pairs in cells.items()}
        imported = self._imported.truth(shape[1], cells[State.PRESENT][:, 1])
        if len(assisted := assisted[assisted[:, 0] < shape[0]]):
            confirmed[assisted[assisted[:, 1] == WHOLE_IMAGE, 0]] = False
            assisted = assisted[assisted[:, 1] != WHOLE_IMAGE]
            every, single = (cell_matrix(rows[:, :2], shape) for rows in (assisted, assisted[assisted[:, 2] == 1]))
            labelled = imported.known_among(every)
            decided = {state: matrix > (every > labelled.multiply(single)) for state, matrix in decided.items()}
            decided[State.UNSURE] += every > labelled
        return imported.with_decisions(decided, confirmed)

    @cached_property
    def reserved(self) -> np.ndarray:
        """The mask of the unlabelled images that are read without suggestions, so that they can judge a run."""
        images, is_valid = self.images, self.images.in_split(Split.VALID)
        if (is_valid & images.has_label_row).sum() >= _ENOUGH_TO_VALIDATE:
            return np.zeros(len(images), bool)
        if self.settings.get("holds_out_validation"):
            is_valid = is_valid | (images.in_split(Split.TRAIN) & self.image_store.in_tenth(len(images)))
        return is_valid & ~images.has_label_row

    def import_labels(self, labels: Mapping[int, ImportedLabels]) -> None:
        """Replaces what each row speaks of. No decision is changed. Call `reload` after the transaction."""
        with transaction(self.database):
            self.labels.replace(labels, self.decisions.merges())
            self.decisions.settle(labels)

    def groups(self, by_content: bool = True) -> np.ndarray:
        """A number for each image, shared by one patient's or study's images and by identical files."""
        count = len(self.images)
        return group_images(*self.image_store.keys(count).values(), *[self.digests()] * by_content)

    def digests(self) -> list[str | None]:
        """Of each image's content. None for an unreadable one."""
        return self.image_store.digests(len(self.images))

    def aliases(self) -> list[str]:
        return self.image_store.aliases(len(self.images))

    def fingerprints(self) -> np.ndarray:
        """Returns uint8 of shape (images, bytes)."""
        return stack_fingerprints(self.image_store.fingerprints(len(self.images)))

    def exported_ids(self, identify: bool) -> list[str]:
        """The names of DICOM files and their folders often hold a patient's, so they leave only on request."""
        if identify or not self.images.is_dicom.any():
            return self.images.ids
        return np.where(self.images.is_dicom, self.aliases(), self.images.ids).tolist()

    def image_index(self) -> ImageIndex:
        return ImageIndex(self.images.paths, self.aliases() if self.images.is_dicom.any() else ())

    def unmatched_rows(self) -> list[tuple[str, int, str]]:
        return self.labels.unmatched_rows()

    def changed_images(self) -> dict[int, datetime]:
        return self.image_store.changed()

    def changed_since_review(self) -> dict[int, datetime]:
        return {at: when for at, when in self.changed_images().items() if self.decisions.annotations(at).is_stale}

    def listed_order(self) -> dict[int, int]:
        return self.image_store.listed_order()

    def file_states(self) -> list[FileState]:
        return self.image_store.file_states(len(self.images))

    def update_file_states(self, states: Mapping[int, FileState]) -> None:
        if states:
            with transaction(self.database):
                self.image_store.update_states(states)
            self.reload()

    def top_up_validation(self) -> int:
        """Where the data came without a validation split, keeps one in step with the labels. Returns how many moved."""
        if not self.settings.get("holds_out_validation"):
            return 0
        moving = hold_out(self.images.splits, self.independent_truth().complete & self.images.readable, self.groups())
        self._move_to_validation(moving)
        return len(moving)

    def follow_validation_groups(self, images: Sequence[int]) -> None:
        """Those of these training images whose patient, study or content is in the validation split join it."""
        groups, chosen = self.groups(), np.array(images, np.int64)
        self._move_to_validation(chosen[np.isin(groups[chosen], groups[self.images.in_split(Split.VALID)])])

    def _move_to_validation(self, images: np.ndarray) -> None:
        if len(images):
            with transaction(self.database):
                self.image_store.set_split(images, Split.VALID)
            self.reload()
