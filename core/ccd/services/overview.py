"""A project in a few numbers."""

from dataclasses import dataclass

from ccd.base.text import counted
from ccd.domain.aim import Aim, aim_of
from ccd.domain.review import Status
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.services.importing.grouping import Grouping, grouping_of
from ccd.storage.project import Project


@dataclass(frozen=True)
class Overview:
    """`images` and `labelled` count readable images by split. `labels` counts their image-concept pairs.

    `source` is empty where it may name a patient.
    """

    project: str
    source: str
    images: dict[str, int]
    labelled: dict[str, int]
    concepts: int
    labels: int
    confirmed: int
    validation_held_out: bool
    grouping: Grouping
    aim: Aim
    unreadable: list[dict[str, str]]
    notes: list[str]
    runs: list[RunRecord]
    current_run: str | None


def describe(project: Project, identify: bool = False) -> Overview:
    truth, images, notes = project.truth(), project.images, project.settings.get("notes")
    names, withhold = images.paths, images.has_dicom and not identify
    if withhold:
        names = project.exported_ids(identify=False)
        of_format_1 = [f"{counted(len(notes), 'note')} on the import: add --identify."] * bool(notes)
        notes = project.settings.get("anonymous_notes", of_format_1)
    masks = {str(split): images.readable & images.in_split(split) for split in Split}
    return Overview(
        project=str(project.folder),
        source="" if withhold else str(project.source),
        images={split: int(mask.sum()) for split, mask in masks.items()},
        labelled={split: int((mask & truth.complete).sum()) for split, mask in masks.items()},
        concepts=sum(concept.merged_into is None for concept in project.concepts),
        labels=int(truth.present.sum(axis=1)[images.readable].sum()),
        confirmed=int((project.statuses() == Status.CONFIRMED).sum()),
        validation_held_out=project.settings.get("holds_out_validation") and bool(masks[Split.VALID].any()),
        grouping=grouping_of(project, with_examples=not withhold),
        aim=aim_of(project),
        unreadable=[{"path": names[image], "reason": reason} for image, reason in images.problems.items()],
        notes=notes,
        runs=project.runs.records(),
        current_run=project.runs.current,
    )
