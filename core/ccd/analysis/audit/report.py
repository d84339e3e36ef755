"""The lists of a data set's faults. The window and the command line show the same ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ccd.analysis.audit.groups import Duplicates, several_sharing
from ccd.analysis.audit.label_errors import rank_suspects
from ccd.base.text import examples
from ccd.domain.labels import Truth
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.storage.project import Project

MOST_SUSPECTS = 1000
# If one image in twenty has a wrong label, these odds make it likelier than not.
_LEAST_ODDS = 19


@dataclass(frozen=True)
class Entry:
    images: list[int]
    cells: list[str]


@dataclass(frozen=True)
class FaultList:
    """`headings` are for each entry's `cells`, which never name an image."""

    key: str
    title: str
    about: str
    headings: list[str]
    entries: list[Entry]

    def rows(self, ids: Sequence[str], most: int | None = None) -> list[list[str]]:
        return [[examples([ids[image] for image in entry.images], 4), *entry.cells] for entry in self.entries[:most]]


def fault_lists(
    project: Project, truth: Truth, run: Run | None, duplicates: Sequence[Duplicates], identify: bool
) -> list[FaultList]:
    splits = project.images.splits

    def splits_of(images: Sequence[int] | np.ndarray) -> list[str]:
        return [split for split in Split if split in splits[images]]

    def copy_entry(group: Duplicates) -> Entry:
        labelled = [image for image in group.images if truth.complete[image]]
        lists = {frozenset(truth.present.indices[slice(*truth.present.indptr[at : at + 2])]) for at in labelled}
        verdict = "" if len(labelled) < 2 else "agree" if len(lists) == 1 else "differ"
        return Entry(
            group.images, ["identical" if group.identical else "near", ", ".join(splits_of(group.images)), verdict]
        )

    copies = list(map(copy_entry, duplicates))
    groups = project.groups(by_content=False)
    spread = np.flatnonzero(sum(np.bincount(groups, splits == split) > 0 for split in Split) > 1)
    leaking = np.flatnonzero(np.isin(groups, spread))
    patients = [
        Entry(each.tolist(), ["same patient", ", ".join(splits_of(each)), ""])
        for each in several_sharing(leaking, groups[leaking])
    ]
    leaks = [entry for entry in copies if len(splits_of(entry.images)) > 1] + patients
    unreadable = [Entry([image], [reason]) for image, reason in project.images.problems.items()]
    # Where there is DICOM, the id in a row with no image may be a patient's.
    is_open = identify or not project.images.is_dicom.any()
    unmatched = [
        Entry([], [name if is_open else "", file if is_open else "", str(line)])
        for file, line, name in project.unmatched_rows()
    ]
    changed = [Entry([image], [f"{when:%Y-%m-%d}"]) for image, when in project.changed_since_review().items()]
    alike = ["Kind", "Splits", "Labels"]
    return [
        FaultList(
            "leaks",
            "Leaks between splits",
            "The same picture, or the same patient, in more than one split. These flatter every measured score.",
            alike,
            leaks,
        ),
        FaultList("duplicates", "Duplicates", "The same bytes, or a resized or recompressed copy.", alike, copies),
        _label_errors(project, truth, run),
        FaultList(
            "unreadable", "Unreadable files", "These are left out of training and scoring.", ["Reason"], unreadable
        ),
        FaultList(
            "unmatched",
            "Unmatched labels",
            "Rows of label files that name no image.",
            ["Id", "File", "Line"],
            unmatched,
        ),
        FaultList(
            "changed",
            "Changed since review",
            "The file's content changed after a reader decided on it. Confirm it again to clear the flag.",
            ["Found on"],
            changed,
        ),
    ]


def _label_errors(project: Project, truth: Truth, run: Run | None) -> FaultList:
    about, entries = "Train a detector first: its scores rank the labels.", []
    if run:
        images = run.scores.to_judge(truth.complete)
        about = "The labels that the detector doubts most come first. It may be the detector that errs."
        if not run.record.out_of_fold:
            images = images[project.images.splits[images] != Split.TRAIN]
            about += " Training images are left out, because this run has learnt their labels."
        for each in rank_suspects(run.scores, truth, images, MOST_SUSPECTS):
            doubt = "may be wrong" if each.is_labelled else "may be missing"
            if each.odds > _LEAST_ODDS:
                entries.append(Entry([each.image], [project.concepts[each.concept].title, doubt, f"{each.score:.2%}"]))
    return FaultList("label_errors", "Likely label errors", about, ["Concept", "Doubt", "Score"], entries)
