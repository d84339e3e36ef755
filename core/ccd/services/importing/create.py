"""Making a project from a folder."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.files import staged_folder
from ccd.base.progress import Progress
from ccd.domain.aim import AIM_SETTING, Aim
from ccd.domain.concepts import check_concept_count
from ccd.domain.path_groups import AUTOMATIC, check_pattern
from ccd.domain.privacy import IdentifyingError, names_withheld
from ccd.services.importing.checking import inspect_files
from ccd.services.importing.grouping import GROUP_BY, update_path_keys
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.survey import Survey, list_folder, survey_folder
from ccd.services.importing.writing import note_tables, settle_splits, write_keys, write_labels, write_places
from ccd.storage.backups import back_up
from ccd.storage.database import create_database
from ccd.storage.project import Project
from ccd.storage.source import source_settings
from ccd.storage.transactions import transaction


def create_project(
    folder: Path,
    source: Path,
    choice: LabelChoice | None,
    progress: Progress,
    notes: Sequence[str] = (),
    group_by: str = AUTOMATIC,
    aim: Aim | None = None,
    identify: bool = False,
) -> Survey:
    """The project appears whole or not at all. `notes` are kept with it, beside the survey's own."""
    folder, source, choice = folder.resolve(), source.resolve(), choice or LabelChoice()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another place for the project.")
    contents = list_folder(source, progress)
    with names_withheld(contents.has_dicom and not identify):
        check_pattern(contents.images, group_by)
        survey = survey_folder(source, contents, choice, progress)
        check_concept_count(len(survey.concepts))
        files = inspect_files(source, contents.images, {}, progress)
        if all(file.problem for file in files.values()):
            path, file = next(iter(files.items()))
            raise IdentifyingError(
                f"No image in {source} can be read. {path}: {file.problem}.",
                f"No image in the folder can be read. The first: {file.problem}.",
            )

    progress.begin("Writing the project")
    settings = {
        "notes": [*notes, *(note.text for note in survey.notes)],
        "anonymous_notes": [*notes, *(note.anonymous for note in survey.notes)],
        "holds_out_validation": True,
        "secret": secrets.token_hex(16),
        "label_choice": choice.to_stored(),
        GROUP_BY: group_by,
        **({AIM_SETTING: aim} if aim else {}),
    }
    with staged_folder(folder) as staging:
        create_database(staging).close()
        with Project(staging) as project, transaction(project.database):
            project.settings.update(**settings, **source_settings(folder, source))
            images = dict(zip(project.image_store.add(files), survey.images, strict=True))
            project.image_store.link_copies()
            project.reload()
            update_path_keys(project)
            write_keys(project, images)
            write_places(project, images)
            write_labels(project, survey, images)
            note_tables(project, survey)
            settle_splits(project)
        back_up(staging)
    return survey
