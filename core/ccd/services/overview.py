"""A project in a few numbers."""

from dataclasses import dataclass

from ccd.base.text import counted, figure
from ccd.domain.review import Status
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.storage.project import Project


@dataclass(frozen=True)
class Overview:
    """`images` and `labelled` count readable images by split. `labels` counts their image-concept pairs."""

    project: str
    source: str
    images: dict[str, int]
    labelled: dict[str, int]
    concepts: int
    labels: int
    confirmed: int
    validation_held_out: bool
    unreadable: list[dict[str, str]]
    notes: list[str]
    runs: list[RunRecord]
    current_run: str | None

    def as_text(self) -> str:
        lines = [f"Project {self.project}", f"Images in {self.source}"]
        for split, count in self.images.items():
            held = ", held out by CCD" if split == "valid" and self.validation_held_out else ""
            lines.append(f"  {split:5} {count:8,}  ({self.labelled[split]:,} labelled{held})")
        lines.append(
            f"{counted(self.concepts, 'concept')}, {counted(self.labels, 'label')},"
            f" {counted(self.confirmed, 'confirmed image')}"
        )
        lines += [f"Unreadable: {entry['path']} ({entry['reason']})" for entry in self.unreadable]
        lines += self.notes
        for record in self.runs:
            current = " (current)" if record.run == self.current_run else ""
            lines.append(f"Run {record.run}{current}: validation F1 {figure(record.f1)} when it was made")
        return "\n".join(lines)


def describe(project: Project, identify: bool = False) -> Overview:
    truth, images, notes = project.truth(), project.images, project.settings.get("notes")
    names = images.paths
    if not identify and images.is_dicom.any():  # the names of an archive's files and folders often hold a patient's
        names, notes = (
            project.aliases(),
            [f"{counted(len(notes), 'note')} on the import: add --identify."] * bool(notes),
        )
    masks = {str(split): images.readable & images.in_split(split) for split in Split}
    return Overview(
        project=str(project.folder),
        source=str(project.source),
        images={split: int(mask.sum()) for split, mask in masks.items()},
        labelled={split: int((mask & truth.complete).sum()) for split, mask in masks.items()},
        concepts=sum(concept.merged_into is None for concept in project.concepts),
        labels=int(truth.present.sum(axis=1)[images.readable].sum()),
        confirmed=int((project.statuses() == Status.CONFIRMED).sum()),
        validation_held_out=project.settings.get("holds_out_validation") and bool(masks[Split.VALID].any()),
        unreadable=[{"path": names[image], "reason": reason} for image, reason in images.problems.items()],
        notes=notes,
        runs=project.runs.records(),
        current_run=project.runs.current,
    )
