"""Bringing a project up to date with its folder. Nothing here deletes an image or touches a decision."""

from dataclasses import dataclass, replace
from pathlib import Path

from ccd.base.errors import UserError, explain
from ccd.base.progress import Progress
from ccd.domain.image_ids import ImageIndex, without_suffix
from ccd.domain.path_groups import check_pattern
from ccd.domain.privacy import IdentifyingError, names_withheld
from ccd.services.importing.checking import inspect_files, verify_files
from ccd.services.importing.file_changes import find_changes, paths_of_other_pictures, write_changes
from ccd.services.importing.folders import Contents, walk
from ccd.services.importing.grouping import GROUP_BY, Grouping, grouping_of, update_path_keys
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.sorting_tables import Kind, sort_tables
from ccd.services.importing.survey import FoundImage, Survey, apply_tables
from ccd.services.importing.writing import (
    TABLES_READ,
    note_tables,
    settle_splits,
    write_keys,
    write_labels,
    write_places,
)
from ccd.storage.backups import backed_up
from ccd.storage.project import Project
from ccd.storage.source import source_settings
from ccd.storage.transactions import transaction


@dataclass(frozen=True)
class Update:
    """`changed` files hold the same picture in other bytes, and `replaced` ones another picture.

    `resplit` counts the known images that are in another split now.
    """

    found: int
    added: int
    moved: int
    changed: int
    changed_since_review: int
    missing: int
    replaced: int
    labelled: int
    resplit: int
    grouping: Grouping
    notes: list[str]


@dataclass(frozen=True)
class Imported:
    """`images` got labels, `with_patients` got a patient or study, and `resplit` are in another split now."""

    images: int
    unmatched: int
    with_patients: int
    resplit: int
    grouping: Grouping
    notes: list[str]


def rescan(
    project: Project,
    progress: Progress,
    new_source: Path | None = None,
    group_by: str | None = None,
    identify: bool = False,
) -> Update:
    """Follows files by their content. With `new_source`, they are looked for there, and no others are added."""
    source, paths, earlier = (new_source or project.source).resolve(), project.images.paths, project.file_states()
    contents = walk(source, progress) if source.is_dir() else Contents()
    withhold = (project.images.has_dicom or contents.has_dicom) and not identify
    known = {} if new_source else dict(zip(paths, earlier, strict=True))
    changes = find_changes(paths, earlier, inspect_files(source, contents.images, known, progress))
    with names_withheld(withhold):
        if not changes.readable:
            remedy = "Choose the folder that they were moved to" if new_source else "Connect its drive, or relink them"
            message = "None of the project's images is in {}, so nothing was changed. " + f"{remedy}."
            raise IdentifyingError(message.format(source), message.format("the folder"))
        if group_by is not None:
            check_pattern(contents.images, group_by)
    if new_source:
        changes = replace(changes, new={})
        survey = news = None
    else:
        survey, news = _read_tables(project, source, contents, progress, withhold)

    progress.begin("Writing the project")
    old_splits, labelled = project.images.splits, 0
    with backed_up(project.folder), transaction(project.database):
        project.settings.update(**source_settings(project.folder, source))
        added = write_changes(project, changes)
        if group_by is not None:
            project.settings.update(**{GROUP_BY: group_by})
            update_path_keys(project)
        if survey and news:
            labelled = _write_rows(project, survey, added, are_new=True)
            if news.tables:
                labelled += _write_rows(project, news, range(len(paths)), are_new=False)
            aliases = set(project.aliases() if survey.unmatched else ())
            note_tables(project, replace(survey, unmatched=[row for row in survey.unmatched if row[2] not in aliases]))
        settle_splits(project)
    notes = [*(news.notes if news else ()), *contents.notes()]
    return Update(
        found=changes.found,
        added=len(added),
        moved=changes.moved,
        changed=changes.changed,
        changed_since_review=len(project.changed_since_review()),
        missing=len(paths) - changes.found,
        replaced=changes.replaced,
        labelled=labelled,
        resplit=int((project.images.splits[: len(paths)] != old_splits).sum()),
        grouping=grouping_of(project, with_examples=not withhold),
        notes=[note.anonymous if withhold else note.text for note in notes],
    )


def _read_tables(
    project: Project, source: Path, contents: Contents, progress: Progress, withhold: bool
) -> tuple[Survey, Survey]:
    """Returns what all tables say, and what those say that the project has not read before."""
    index, choice = ImageIndex(contents.images), LabelChoice.from_stored(project.settings.get("label_choice"))
    read = project.settings.get(TABLES_READ)  # format 1 did not record them
    try:
        with names_withheld(withhold):
            tables = sort_tables([source / path for path in contents.tables], choice, index, progress, read or ())
            fresh = [table for table in tables if read is not None and table.digest not in read]
            survey = apply_tables(source, contents.images, index, tables)
            return survey, apply_tables(source, contents.images, index, fresh)
    except (UserError, OSError) as error:
        progress.notice(f"The tables were not read, so new images get no labels. {explain(error) or ''}")
        survey = apply_tables(source, contents.images, index, [])
        return survey, survey


def _write_rows(project: Project, survey: Survey, wanted: range, are_new: bool) -> int:
    """Gives labels only to images that have none, and returns how many got some."""
    by_path, paths = {image.path: image for image in survey.images}, project.images.paths
    images: dict[int, FoundImage] = {at: by_path[paths[at]] for at in wanted if paths[at] in by_path}
    doubtful = paths_of_other_pictures(project)
    own = {at: image for at, image in images.items() if without_suffix(image.path) not in doubtful}
    write_places(project, images if are_new else {at: each for at, each in own.items() if each.has_table_split})
    write_keys(project, own)
    unlabelled = {at: image for at, image in own.items() if image.labels and not project.images.has_label_row[at]}
    return write_labels(project, survey, unlabelled) if unlabelled else 0


def import_labels(project: Project, choice: LabelChoice, progress: Progress, identify: bool = False) -> Imported:
    """Takes labels, patients and splits from the chosen files. A later rescan takes new images' rows from them too."""
    verify_files(project, progress)
    source, withhold = project.source, project.images.has_dicom and not identify
    found = [source / path for path in walk(source, progress).tables] if source.is_dir() else []
    index = project.image_index()
    with names_withheld(withhold):
        tables = sort_tables(found, choice, index, progress, project.settings.get(TABLES_READ, ()))
        tables = [table for table in tables if choice.files is None or table.is_chosen or table.kind is Kind.NAMES]
        survey = apply_tables(source, project.images.paths, index, tables)
    if not any(image.labels or image.patient or image.study or image.has_table_split for image in survey.images):
        raise UserError(
            "No row names an image of this project, so nothing was changed. Check the ids, or rescan first."
        )
    progress.begin("Writing the project")
    images, old_splits = dict(enumerate(survey.images)), project.images.splits
    with backed_up(project.folder), transaction(project.database):
        with_patients = write_keys(project, images)
        write_places(project, {at: image for at, image in images.items() if image.has_table_split})
        count = write_labels(project, survey, images)
        note_tables(project, survey)
        stored = LabelChoice.from_stored(project.settings.get("label_choice"))
        project.settings.update(label_choice=stored.followed_by(choice).to_stored())
        settle_splits(project)
    return Imported(
        images=count,
        unmatched=len(survey.unmatched),
        with_patients=with_patients,
        resplit=int((project.images.splits != old_splits).sum()),
        grouping=grouping_of(project, with_examples=not withhold),
        notes=[note.anonymous if withhold else note.text for note in survey.notes],
    )
