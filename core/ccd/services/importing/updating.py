"""Bringing a project up to date with its folder. Nothing here deletes an image or touches a decision."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.base.text import counted
from ccd.domain.splits import Split
from ccd.imaging.loading import FileState
from ccd.services.importing.checking import inspect_files
from ccd.services.importing.folders import Contents, walk
from ccd.services.importing.survey import LabelChoice, Survey, survey_folder
from ccd.services.importing.writing import add_images, set_labels
from ccd.storage.backups import back_up
from ccd.storage.project import Project, source_settings
from ccd.storage.transactions import transaction


@dataclass(frozen=True)
class Update:
    found: int
    added: int
    moved: int
    changed: int
    changed_since_review: int
    missing: int

    def as_text(self) -> str:
        counts = {"new": self.added, "moved": self.moved, "changed": self.changed, "missing, and kept": self.missing}
        text = ", ".join(
            [
                f"Found {counted(self.found, 'known image')}",
                *(f"{n:,} {what}" for what, n in counts.items() if n),
            ]
        )
        flagged = f" {self.changed_since_review:,} changed after review: see Data." if self.changed_since_review else ""
        return f"{text}.{flagged}"


@dataclass(frozen=True)
class Imported:
    images: int
    unmatched: int

    def as_text(self) -> str:
        rest = (
            f" Left out {counted(self.unmatched, 'row')} with no image: see Data, or ccd audit."
            if self.unmatched
            else ""
        )
        return f"Imported the labels of {counted(self.images, 'image')}. Decisions are as they were.{rest}"


def rescan(project: Project, progress: Progress, new_source: Path | None = None) -> Update:
    """Follows files by their content. With `new_source`, they are looked for there, and no others are added."""
    source, paths, earlier = (new_source or project.source).resolve(), project.images.paths, project.file_states()
    contents = walk(source, progress) if source.is_dir() else Contents()
    by_path = dict(zip(paths, earlier, strict=True)) if new_source is None else {}
    states = inspect_files(source, contents.images, [by_path.get(path) for path in contents.images], progress)
    files = dict(zip(contents.images, states, strict=True))
    places = _match_by_content(paths, earlier, files)
    if not places and (new_source or not any(path in files for path in paths)):
        remedy = (
            "Choose the folder that they were moved to" if new_source else "Connect its drive, or relink the images"
        )
        raise UserError(f"None of the project's images is in {source}, so nothing was changed. {remedy}.")
    taken = set(places.values())
    places |= {at: path for at, path in enumerate(paths) if at not in places and path in files and path not in taken}
    new = set() if new_source else files.keys() - set(places.values())
    # A missing image must not show the file that now lies at its place.
    renamed = places | {at: f"{path} (missing)" for at, path in enumerate(paths) if at not in places and path in taken}
    moved = {at: path for at, path in renamed.items() if path != paths[at]}
    now = {
        at: files[places[at]] if at in places else FileState(problem="the file is missing") for at in range(len(paths))
    }
    survey = _survey_of_new(project, source, contents, progress) if new else None

    progress.begin("Writing the project")
    back_up(project.folder)
    with transaction(project.database):
        if project.image_store.count() != len(paths):
            raise UserError("Another window or command has added images meanwhile. Try again.")
        project.settings.update(**source_settings(project.folder, source))
        project.image_store.move(moved)
        project.update_file_states({at: state for at, state in now.items() if state.differs_from(earlier[at])})
        if survey:
            _add_new(project, survey, {path: files[path] for path in new})
    project.reload()
    changed = sum(bool(old.digest and now[at].digest not in (None, old.digest)) for at, old in enumerate(earlier))
    counts = len(places), len(new), len(moved.keys() & places.keys()), changed
    return Update(*counts, len(project.changed_since_review()), len(paths) - len(places))


def _add_new(project: Project, survey: Survey, files: dict[str, FileState]) -> None:
    found = [image for image in survey.images if image.path in files]
    images = dict(zip(add_images(project, found, [files[image.path] for image in found]), found, strict=True))
    set_labels(project, survey, images)
    is_ours = project.settings.get("holds_out_validation")
    free = [at for at, image in images.items() if image.split is Split.TRAIN and (is_ours or not image.is_split_given)]
    if free:
        project.reload()
        project.follow_validation_groups(free)


def _match_by_content(paths: list[str], earlier: list[FileState], files: dict[str, FileState]) -> dict[int, str]:
    """Each image's path now. Among identical files, the same path wins, and then the same name."""
    places = {
        at: p for at, p in enumerate(paths) if p in files and files[p].digest and files[p].digest == earlier[at].digest
    }
    for likeness in (lambda path: path.rpartition("/")[2], lambda path: ""):
        free, taken = defaultdict(list), set(places.values())
        for path, state in reversed(files.items()):
            if state.digest and path not in taken:
                free[state.digest, likeness(path)].append(path)
        for at, path in enumerate(paths):
            if at not in places and (candidates := free.get((earlier[at].digest or "", likeness(path)))):
                places[at] = candidates.pop()
    return places


def _survey_of_new(project: Project, source: Path, contents: Contents, progress: Progress) -> Survey:
    try:
        return survey_folder(source, contents, LabelChoice.from_stored(project.settings.get("label_choice")), progress)
    except (UserError, OSError) as error:
        progress.notice(f"The new images get no labels. {error}")
        return survey_folder(source, replace(contents, tables=[]), LabelChoice(), progress)


def import_labels(project: Project, choice: LabelChoice, progress: Progress) -> Imported:
    """Splits stay as they are."""
    tables = walk(project.source, progress).tables if project.source.is_dir() else []
    survey = survey_folder(project.source, Contents(project.images.paths, tables), choice, progress, project.aliases())
    if all(image.labels is None for image in survey.images):
        raise UserError(
            "No row names an image of this project, so nothing was changed. Check the ids, or rescan first."
        )
    progress.begin("Writing the project")
    back_up(project.folder)
    with transaction(project.database):
        count = set_labels(project, survey, dict(enumerate(survey.images)))
    project.reload()
    return Imported(count, len(survey.unmatched))
