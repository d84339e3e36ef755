"""Making runs, and taking them in and out of a project."""

from ccd.base.progress import DeviceInUse, Progress
from ccd.domain.runs import RunRecord
from ccd.models.device import start_keras
from ccd.models.recipe import parse_recipe
from ccd.services.handlers.dispatch import handler
from ccd.services.requests.training import ApplyRun, FindDevice, ImportScores, SaveRun, Train
from ccd.services.training import fitting, sharing
from ccd.storage.project import Project


@handler
def find_device(request: FindDevice, progress: Progress) -> None:
    progress.begin("Looking for a GPU")
    progress.send(DeviceInUse(start_keras().description))


@handler
def train(request: Train, project: Project, progress: Progress) -> RunRecord:
    return fitting.train(project, parse_recipe(request.recipe), progress)


@handler
def import_scores(request: ImportScores, project: Project, progress: Progress) -> RunRecord:
    return sharing.import_scores(project, request.file, progress)


@handler
def apply_run(request: ApplyRun, project: Project, progress: Progress) -> RunRecord:
    return sharing.apply_run(project, request.file, progress)


@handler
def save_run(request: SaveRun, project: Project, progress: Progress) -> None:
    sharing.save_run(project, request.run, request.target, progress, request.allow_image_features)
