"""Applying a saved run to a folder, by way of a project that lasts only as long as the work."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from ccd.base.files import check_target
from ccd.base.progress import Event, Notice, Progress
from ccd.domain.runs import Run
from ccd.imaging.loading import file_digest
from ccd.services.exporting import choices
from ccd.services.exporting.exports import checked_format, write_run
from ccd.services.importing.create import create_project
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.requests.exporting import Predict, Predicted, Unreadable
from ccd.services.training.run_file import read_run_file
from ccd.services.training.sharing import apply_run
from ccd.storage.project import Project

Result = TypeVar("Result")
_DIGITS = 16
_HASH_NOTE = "Files whose names may be a patient's go by the start of their SHA-256. Add --identify for the names."


def predict(request: Predict, progress: Progress) -> Predicted:
    name = checked_format(request.format, choices.OF_A_RUN)
    check_target(request.target)

    def write(project: Project, run: Run, ids: list[str]) -> Predicted:
        count, notes = write_run(project, run, request.target, name, ids, progress)
        notes += naming_notes(project, ids)
        return Predicted(str(request.target), name, count, unreadable_in(project, ids), notes)

    return with_predictions(request.run_file, request.source, request.identify, progress, write)


def with_predictions(
    run_file: Path, source: Path, identify: bool, progress: Progress, use: Callable[[Project, Run, list[str]], Result]
) -> Result:
    """Returns what `use` makes of the project, its run and its images' ids. It must copy any scores it keeps."""

    def without_notices(event: Event) -> None:
        """They would name images by the project's pseudonyms, which nobody can look up afterwards."""
        if not isinstance(event, Notice):
            progress.send(event)

    read_run_file(run_file)  # a wrong file is refused before the folder is read
    quiet = Progress(without_notices)
    with TemporaryDirectory(prefix="ccd-") as scratch:
        create_project(Path(scratch) / "project", source, LabelChoice(reads_tables=False), quiet, identify=identify)
        with Project(Path(scratch) / "project") as project:
            record = apply_run(project, run_file, quiet)
            return use(project, _without_switched_off(project.runs.load(record.run)), _ids(project, identify))


def _without_switched_off(run: Run) -> Run:
    """A concept that was merged before the run was saved is among them."""
    return replace(run, retired=frozenset(at for at, rule in run.thresholds.rules.items() if rule.off))


def naming_notes(project: Project, ids: list[str]) -> list[str]:
    return [] if ids == project.images.ids else [_HASH_NOTE]


def unreadable_in(project: Project, ids: list[str]) -> list[Unreadable]:
    return [Unreadable(ids[image], reason) for image, reason in project.images.problems.items()]


def _ids(project: Project, identify: bool) -> list[str]:
    """Where a project would use its own pseudonyms, the file's hash, by which its owner can find it again."""
    ids, copies = list(project.exported_ids(identify)), Counter[str]()
    for image, digest in enumerate(project.digests()):
        if ids[image] != project.images.ids[image]:
            with suppress(OSError):
                digest = digest or file_digest(project.image_path(image))
            name = f"sha256-{digest[:_DIGITS]}" if digest else "unopened"
            copies[name] += 1
            ids[image] = name if copies[name] == 1 else f"{name}-{copies[name]}"
    return ids
