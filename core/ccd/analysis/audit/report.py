"""A data set's faults. The window and the command line show the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ccd.analysis.audit.groups import Duplicates, groups_sharing_a_key
from ccd.analysis.audit.label_errors import Suspect, rank_suspects
from ccd.domain.labels import Truth
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.project import Project

MOST_SUSPECTS = 1000


@dataclass(frozen=True)
class ImageGroup:
    """Copies of one picture, or one patient's images."""

    images: list[int]
    splits: list[Split]


@dataclass(frozen=True)
class DuplicateGroup(ImageGroup):
    identical: bool
    labels_agree: bool | None
    """None unless two of the images are fully labelled."""


@dataclass(frozen=True)
class LabelErrors:
    suspects: list[Suspect]
    covers_training: bool


@dataclass(frozen=True)
class Faults:
    duplicates: list[DuplicateGroup]
    leaking_patients: list[ImageGroup]
    label_errors: LabelErrors | None
    """None without a run."""
    unreadable: dict[int, str]
    unmatched_rows: list[tuple[str, int, str]]
    """(file, line, id) of each row of a label file that names no image."""
    changed_since_review: dict[int, datetime]

    @property
    def leaking_duplicates(self) -> list[DuplicateGroup]:
        return [group for group in self.duplicates if len(group.splits) > 1]


def find_faults(project: Project, truth: Truth, run: Run | None, duplicates: Sequence[Duplicates]) -> Faults:
    splits = project.images.splits
    return Faults(
        [
            DuplicateGroup(each.images, _splits_among(splits[each.images]), each.identical, _agree(truth, each.images))
            for each in duplicates
        ],
        _leaking_patients(project.groups(by_content=False), splits),
        _label_errors(truth, splits, run) if run else None,
        dict(project.images.problems),
        project.unmatched_rows(),
        project.changed_since_review(),
    )


def _splits_among(splits: np.ndarray) -> list[Split]:
    return [split for split in Split if split in splits]


def _agree(truth: Truth, images: list[int]) -> bool | None:
    """Whether the fully labelled images agree on each concept that is known for all of them."""
    labelled = [image for image in images if truth.complete[image]]
    if len(labelled) < 2:
        return None
    present, unsure = (
        [frozenset(cells.indices[cells.indptr[image] : cells.indptr[image + 1]].tolist()) for image in labelled]
        for cells in (truth.present, truth.unsure)
    )
    left_out = frozenset().union(*unsure)
    return len({concepts - left_out for concepts in present}) == 1


def _leaking_patients(patients: np.ndarray, splits: np.ndarray) -> list[ImageGroup]:
    split_counts = sum(np.bincount(patients, splits == split) > 0 for split in Split)
    leaking = np.flatnonzero(np.isin(patients, np.flatnonzero(split_counts > 1)))
    groups = groups_sharing_a_key(leaking, patients[leaking])
    return [ImageGroup(images.tolist(), _splits_among(splits[images])) for images in groups]


def _label_errors(truth: Truth, splits: np.ndarray, run: Run) -> LabelErrors:
    images = run.scores.to_judge(truth.says_anything())
    if not run.record.out_of_fold:
        images = images[splits[images] != Split.TRAIN]
    return LabelErrors(rank_suspects(run.scores, truth, images, MOST_SUSPECTS), run.record.out_of_fold)
