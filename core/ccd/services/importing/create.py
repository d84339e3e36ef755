"""Making a project from a folder."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from ccd.base.errors import UserError
from ccd.base.files import staged_folder
from ccd.base.progress import Progress
from ccd.domain.concepts import check_concept_count
from ccd.domain.splits import Split
from ccd.services.importing.checking import inspect_files
from ccd.services.importing.survey import LabelChoice, Survey, list_folder, survey_folder
from ccd.services.importing.writing import add_images, set_labels
from ccd.storage.backups import back_up
from ccd.storage.database import create_database
from ccd.storage.project import Project, source_settings
from ccd.storage.transactions import transaction


def create_project(
    folder: Path, source: Path, choice: LabelChoice | None, progress: Progress, notes: Sequence[str] = ()
) -> Survey:
    """The project appears whole or not at all. `notes` are kept with it, beside the survey's own."""
    folder, source, choice = folder.resolve(), source.resolve(), choice or LabelChoice()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another place for the project.")
    survey = survey_folder(source, list_folder(source, progress), choice, progress)
    check_concept_count(len(survey.concepts))
    files = inspect_files(source, [image.path for image in survey.images], [None] * len(survey.images), progress)
    if all(state.problem for state in files):
        raise UserError(f"No image in {source} can be read. {survey.images[0].path}: {files[0].problem}.")

    progress.begin("Writing the project")
    has_validation = any(image.split is Split.VALID and image.labels is not None for image in survey.images)
    with staged_folder(folder) as staging:
        create_database(staging).close()
        with Project(staging) as project:
            with transaction(project.database):
                project.settings.update(
                    notes=[*notes, *survey.notes],
                    holds_out_validation=not has_validation,
                    secret=secrets.token_hex(16),
                    label_choice=choice.to_stored(),
                    **source_settings(folder, source),
                )
                add_images(project, survey.images, files)
                set_labels(project, survey, dict(enumerate(survey.images)))
            project.reload()
            project.top_up_validation()
        back_up(staging)
    return survey
