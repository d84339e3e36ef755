"""Making a project, and keeping it in step with its folder."""

from ccd.base.errors import UserError
from ccd.base.progress import Progress
from ccd.domain.path_groups import check_pattern
from ccd.services.handlers.dispatch import handler
from ccd.services.importing import updating
from ccd.services.importing.create import create_project
from ccd.services.importing.summary import SurveySummary, summarise_survey, summarise_tables
from ccd.services.importing.survey import list_folder, survey_folder
from ccd.services.requests.importing import (
    Created,
    CreateDemo,
    CreateProject,
    ImportLabels,
    Rescan,
    Rescanned,
    SurveyFolder,
    SurveyProblem,
)
from ccd.storage.project import Project


@handler
def survey(request: SurveyFolder, progress: Progress) -> SurveySummary | SurveyProblem:
    contents = list_folder(request.source, progress)
    check_pattern(contents.images, request.group_by)
    try:
        found = survey_folder(request.source, contents, request.choice, progress)
        return summarise_survey(found, request.group_by, contents.has_dicom)
    except UserError as error:
        return SurveyProblem(str(error), [str(request.source / name) for name in contents.tables])


@handler
def create(request: CreateProject, progress: Progress) -> Created:
    options = (), request.group_by, request.aim, request.identify
    found = create_project(request.project, request.source, request.choice, progress, *options)
    with Project(request.project) as project:
        return Created(summarise_tables(found, request.identify or not project.images.has_dicom))


@handler
def create_demo(request: CreateDemo, progress: Progress) -> None:
    from ccd.services.importing.demo import create_demo_project  # scipy.ndimage is slow to import

    create_demo_project(request.project, progress)


@handler
def rescan(request: Rescan, project: Project, progress: Progress) -> Rescanned:
    from ccd.services.training.rescoring import score_new_images  # the models are slow to import

    update, record = updating.rescan(project, progress, request.new_source, request.group_by, request.identify), None
    try:
        record = score_new_images(project, progress) if request.score_new_images else None
    except UserError as error:
        progress.notice(f"New images were not scored. {error}")
    return Rescanned(update, record.run if record else None)


@handler
def import_labels(request: ImportLabels, project: Project, progress: Progress) -> updating.Imported:
    return updating.import_labels(project, request.choice, progress, request.identify)
