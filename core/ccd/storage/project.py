"""An open project."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np

from ccd.domain.concepts import Concept, concept_key, concepts_by_spelling
from ccd.domain.groups import GroupKeys, group_images, with_copies
from ccd.domain.hold_out import SplitInputs, SplitSource, assign_splits
from ccd.domain.image_ids import ImageIndex
from ccd.domain.labels import ImportedLabels, State, Truth, cell_matrix
from ccd.domain.opinions import WHOLE_IMAGE, merged
from ccd.domain.review import Status
from ccd.domain.splits import Split
from ccd.imaging.fingerprint import stack_fingerprints
from ccd.imaging.loading import FileState
from ccd.storage.database import open_database
from ccd.storage.decisions import DecisionLog
from ccd.storage.images import ImageStore
from ccd.storage.labels import LabelStore
from ccd.storage.runs import RunStore
from ccd.storage.settings import Settings
from ccd.storage.source import find_source
from ccd.storage.transactions import transaction
from ccd.storage.vocabulary import Vocabulary

# With so many imported validation labels, no image need be read without suggestions.
_ENOUGH_TO_VALIDATE = 30
_ECHOED, _SHARE_OF_AN_ECHO = "echoed_labels", 0.9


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
        return find_source(self.folder, self.settings, self.image_store)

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
            imported = imported.without(np.intersect1d(self.settings.get(_ECHOED, []), assisted[:, 0]).astype(int))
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
            self._note_echoes(labels)
            self.labels.replace(labels, self.decisions.merges())
            self.decisions.settle(labels)

    def _note_echoes(self, labels: Mapping[int, ImportedLabels]) -> None:
        """Labels that repeat what was accepted from suggestions, as an export does, cannot judge a run either."""
        assisted = [at for at in np.unique(self.decisions.assisted_cells()[:, 0]).tolist() if at in labels]
        is_judging = self.independent_truth().complete if assisted else np.empty(0)
        if not (images := [at for at in assisted if not is_judging[at]]):
            return
        present, merges, repeated = self.truth().present, self.decisions.merges(), 0
        for image in images:
            row, decided = labels[image], set(present[[image]].indices.tolist())
            repeated += {merged(at, merges) for at in row.present} == (decided & row.scope if row.scope else decided)
        echoed = set(self.settings.get(_ECHOED, []))
        is_echo = repeated >= _SHARE_OF_AN_ECHO * len(images)
        self.settings.update(**{_ECHOED: sorted(echoed.union(images) if is_echo else echoed.difference(images))})

    def groups(self, by_content: bool = True) -> np.ndarray:
        """A number for each image, shared by one patient's or study's images and by copies of one picture."""
        groups, store = group_images(*self.group_keys().linking()), self.image_store
        if not by_content:
            return groups
        return with_copies(groups, group_images(store.last_digests(len(groups))), store.copies(len(groups)))

    def group_keys(self) -> GroupKeys:
        return GroupKeys(**self.image_store.keys(len(self.images)))

    def digests(self) -> list[str | None]:
        """Of each image's content. None for an unreadable one."""
        return self.image_store.digests(len(self.images))

    def aliases(self) -> list[str]:
        return self.image_store.aliases(len(self.images))

    def fingerprints(self) -> np.ndarray:
        """Returns uint8 of shape (images, bytes)."""
        return stack_fingerprints(self.image_store.fingerprints(len(self.images)))

    def exported_ids(self, identify: bool) -> list[str]:
        """What messages and exports call each image. Paths in an archive often name patients: see `identify`."""
        return self.image_store.names(self.images, identify)

    def image_index(self) -> ImageIndex:
        return ImageIndex(self.images.paths, self.aliases() if self.images.has_dicom else ())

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

    def given_splits(self) -> np.ndarray:
        """The split that a table, a folder or format 1 gave each image. Empty where none did."""
        sources = self.image_store.split_sources(len(self.images))
        given = np.where(sources == SplitSource.HELD, Split.TRAIN.value, self.images.splits)
        return np.where(sources == SplitSource.CHOSEN, "", given)

    def top_up_validation(self) -> int:
        """Brings the splits into step with the groups and labels. Returns how many images moved to validation."""
        count, store, old = len(self.images), self.image_store, self.images.splits
        sources, given, digests = store.split_sources(count), self.given_splits(), store.last_digests(count)
        # A missing image counts, so that a drive that is away for a day moves nobody.
        is_image, is_kept = np.array(digests, bool), sources == SplitSource.KEPT
        labelled, can_judge = (truth.complete & is_image for truth in (self.truth(), self.independent_truth()))
        held_out = self.settings.get("holds_out_validation", True)
        came_with_validation = (labelled & self.images.has_label_row & (given == Split.VALID) & ~is_kept).any()
        holds_out = bool(not came_with_validation and (held_out or not is_kept.any()))
        contents = np.array([digest or "~" for digest in digests], "S16")
        inputs = SplitInputs(given, is_kept, self.groups(), store.draws(count), contents, labelled, can_judge)
        splits = assign_splits(inputs, holds_out)

        def source_of(image: int) -> SplitSource:
            if not given[image]:
                return SplitSource.CHOSEN
            return SplitSource.GIVEN if splits[image] == given[image] else SplitSource.HELD

        moved = np.flatnonzero(splits != old).tolist()
        if moved or holds_out != held_out:
            with transaction(self.database):
                self.settings.update(holds_out_validation=holds_out)
                store.set_splits({image: (str(splits[image]), source_of(image)) for image in moved})
            self.reload()
        return int((splits[moved] == Split.VALID).sum())
