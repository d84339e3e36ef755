"""The audit as sentences, tables and a chart, for the window and the command line alike."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from ccd.analysis.audit.report import DuplicateGroup, Faults, LabelErrors
from ccd.analysis.audit.statistics import SplitStatistics
from ccd.base.text import examples
from ccd.domain.charts import ORANGE, Chart, Series
from ccd.domain.splits import Split
from ccd.storage.project import Project

STATISTICS_HEADINGS = ["Split", "Counted", "Mean", "Deviation", "Least", "25%", "Median", "75%", "Most"]
_RELEASED_KEYS = {"concepts_per_image": "concepts_an_image", "images_per_concept": "images_a_concept"}


def statistics_sentence(statistics: SplitStatistics) -> str:
    split = statistics.split
    unseen = "" if split == Split.TRAIN else f", {statistics.unseen_in_training:,} of them unseen in training"
    labelled = f"{statistics.images:,} fully labelled images, {statistics.share_with_none:.1%} with no concept"
    return f"{split.capitalize()}: {labelled}; {statistics.concepts:,} concepts{unseen}."


def statistics_rows(splits: Sequence[SplitStatistics]) -> list[list[str]]:
    return [
        [each.split, name, f"{counts.mean:,.2f}", f"{counts.deviation:,.2f}", *(f"{at:,g}" for at in counts.quartiles)]
        for each in splits
        for name, counts in [
            ("Concepts per image", each.concepts_per_image),
            ("Images per concept", each.images_per_concept),
        ]
    ]


def statistics_json(statistics: SplitStatistics) -> dict[str, object]:
    return {_RELEASED_KEYS.get(key, key): value for key, value in asdict(statistics).items()}


def frequency_chart(positives: np.ndarray, marked: Sequence[int], titles: Sequence[str]) -> Chart:
    order = np.argsort(-positives, kind="stable")
    ranks, occurring = np.argsort(order) + 1, order[: np.count_nonzero(positives)]
    series = [Series("All concepts", ranks[occurring], positives[occurring])]
    if len(chosen := np.array([concept for concept in marked if positives[concept]], int)):
        name = ", ".join(f"{titles[concept][:24]} (rank {ranks[concept]:,})" for concept in chosen[:3])
        series.append(
            Series(name + ("…" if len(chosen) > 3 else ""), ranks[chosen], positives[chosen], ORANGE, "points")
        )
    return Chart("Training images with each concept", "Rank", "Images", series, log_y=True)


@dataclass(frozen=True)
class FaultEntry:
    images: list[int]
    cells: list[str]


@dataclass(frozen=True)
class FaultList:
    """`headings` are for each entry's `cells`, which never name an image."""

    key: str
    title: str
    about: str
    headings: list[str]
    entries: list[FaultEntry]

    def rows(self, ids: Sequence[str], most: int | None = None) -> list[list[str]]:
        return [[examples([ids[image] for image in entry.images], 4), *entry.cells] for entry in self.entries[:most]]

    def as_json(self, ids: Sequence[str]) -> list[dict[str, object]]:
        keys = [heading.lower().replace(" ", "_") for heading in self.headings]
        return [
            {"images": [ids[image] for image in entry.images], **dict(zip(keys, entry.cells, strict=True))}
            for entry in self.entries
        ]


def fault_lists(faults: Faults, project: Project, identify: bool) -> list[FaultList]:
    patients = [
        FaultEntry(each.images, ["same patient", ", ".join(each.splits), ""]) for each in faults.leaking_patients
    ]
    # Where there is DICOM, the id in a row with no image may be a patient's.
    shows_names = identify or not project.images.has_dicom
    group_headings = ["Kind", "Splits", "Labels"]
    return [
        FaultList(
            "leaks",
            "Leaks between splits",
            "The same picture, or the same patient, in more than one split. These flatter every measured score.",
            group_headings,
            [*map(_duplicates_entry, faults.leaking_duplicates), *patients],
        ),
        FaultList(
            "duplicates",
            "Duplicates",
            "The same bytes, or a resized or recompressed copy.",
            group_headings,
            list(map(_duplicates_entry, faults.duplicates)),
        ),
        _label_errors_list(faults.label_errors, project),
        FaultList(
            "unreadable",
            "Unreadable files",
            "These are left out of training and scoring.",
            ["Reason"],
            [FaultEntry([image], [reason]) for image, reason in faults.unreadable.items()],
        ),
        FaultList(
            "unmatched",
            "Unmatched labels",
            "Rows of label files that name no image.",
            ["Id", "File", "Line"],
            [
                FaultEntry([], [name, file, str(line)] if shows_names else ["", "", str(line)])
                for file, line, name in faults.unmatched_rows
            ],
        ),
        FaultList(
            "changed",
            "Changed since review",
            "The file's content changed after a reader decided on it. Confirm it again to clear the flag.",
            ["Found on"],
            [FaultEntry([image], [f"{when:%Y-%m-%d}"]) for image, when in faults.changed_since_review.items()],
        ),
    ]


def _duplicates_entry(group: DuplicateGroup) -> FaultEntry:
    verdict = {None: "", True: "agree", False: "differ"}[group.labels_agree]
    return FaultEntry(group.images, ["identical" if group.identical else "near", ", ".join(group.splits), verdict])


def _label_errors_list(errors: LabelErrors | None, project: Project) -> FaultList:
    about, entries = "Train a detector first: its scores rank the labels.", []
    if errors:
        about = "Labels that may be wrong or missing, the most doubtful first. It may be the detector that errs."
        if not errors.covers_training:
            about += " Training images are left out, because this run has learnt their labels."
        for each in errors.suspects:
            doubt = "may be wrong" if each.is_labelled else "may be missing"
            entries.append(FaultEntry([each.image], [project.concepts[each.concept].title, doubt, f"{each.score:.2%}"]))
    return FaultList("label_errors", "Likely label errors", about, ["Concept", "Doubt", "Score"], entries)
