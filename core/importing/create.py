"""Making a project from a survey."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from core.errors import UserError
from core.files import staged_folder
from core.images import FileState, inspect_file
from core.importing.survey import FoundImage, Survey, survey_folder
from core.jobs.parallel import map_ahead
from core.jobs.progress import Progress
from core.project.database import create_database, transaction
from core.project.settings import Settings
from core.project.store import Project, source_settings
from core.splits import Split


def create_project(
    folder: Path, source: Path, label_files: Sequence[Path] | None, progress: Progress, notes: Sequence[str] = ()
) -> Survey:
    """The project appears whole or not at all. `notes` are kept with it, beside the survey's own."""
    folder, source = folder.resolve(), source.resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} already exists and is not an empty folder. Choose another place for the project.")
    survey = survey_folder(source, label_files and [path.resolve() for path in label_files], progress)

    progress.begin("Checking images", len(survey.images))
    files = []
    for state in map_ahead(inspect_file, (source / image.path for image in survey.images)):
        files.append(state)
        progress.advance()
    if all(state.problem for state in files):
        raise UserError(f"No image in {source} can be read. {survey.images[0].path}: {files[0].problem}.")

    progress.begin("Writing the project")
    concept_ids = {key: at for at, key in enumerate(sorted(survey.concepts))}
    has_validation = any(image.split is Split.VALID and image.labels is not None for image in survey.images)
    with staged_folder(folder) as staging:
        with closing(create_database(staging)) as database, transaction(database):
            database.executemany(
                "INSERT INTO concepts VALUES (?, ?, ?, ?)",
                ((at, key, survey.concepts[key].code, survey.concepts[key].name) for key, at in concept_ids.items()),
            )
            database.executemany(
                "INSERT INTO images VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                map(_image_row, range(len(files)), survey.images, files),
            )
            database.executemany(
                "INSERT INTO labels VALUES (?, ?)",
                ((at, concept_ids[key]) for at, image in enumerate(survey.images) for key in image.labels or ()),
            )
            Settings(database).update(
                notes=[*notes, *survey.notes],
                holds_out_validation=not has_validation,
                **source_settings(folder, source),
            )
        with Project(staging) as project:
            project.top_up_validation()
    return survey


def _image_row(at: int, image: FoundImage, file: FileState) -> tuple[object, ...]:
    found = (image.path, image.split, image.patient, image.study, image.listed_at, image.labels is not None)
    return at, *found, file.size, file.modified_ns, file.digest, file.problem
