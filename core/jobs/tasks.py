"""The work that the window can ask of a worker. Arguments and results are plain JSON."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from core.challenge import read_ids
from core.exports import REVIEWED_FORMATS, Exported, export_reviewed, export_suggestions
from core.importing.create import create_project
from core.importing.survey import SurveySummary, summarise_survey, survey_folder
from core.jobs.progress import DeviceInUse, Progress
from core.project.runs import RunRecord
from core.project.store import Project
from core.splits import Split

_DEMO_IMAGES = {Split.TRAIN: 330, Split.VALID: 70, Split.TEST: 80}
_DEMO_NOTE = "Every image here is synthetic, and the concept codes are not UMLS codes."


TASKS: dict[str, Callable[..., Any]] = {}


def _task(work: Callable[..., Any]) -> None:
    TASKS[work.__name__] = work


def _paths(names: list[str] | None) -> list[Path] | None:
    return None if names is None else [Path(name) for name in names]


@_task
def survey(progress: Progress, source: str, label_files: list[str] | None) -> SurveySummary:
    return summarise_survey(survey_folder(Path(source), _paths(label_files), progress))


@_task
def create(progress: Progress, project: str, source: str, label_files: list[str] | None) -> None:
    create_project(Path(project), Path(source), _paths(label_files), progress)


@_task
def create_demo(progress: Progress, project: str) -> None:
    from core.phantoms import write_phantoms

    source = Path(project).with_name("Synthetic images")
    if not source.exists():
        write_phantoms(source, _DEMO_IMAGES, progress)
    create_project(Path(project), source, None, progress, [_DEMO_NOTE])


@_task
def find_device(progress: Progress) -> None:
    from core.learning.device import start_keras

    progress.begin("Looking for a GPU")
    progress.send(DeviceInUse(start_keras().description))


def _in_project(work: Callable[..., Any]) -> None:
    """Registers a task that is given the open project in place of its folder."""

    def task(progress: Progress, project: str, **arguments: Any) -> Any:
        with Project(Path(project)) as opened:
            return work(progress, opened, **arguments)

    TASKS[work.__name__] = task


@_in_project
def train(progress: Progress, project: Project, recipe: dict[str, Any]) -> RunRecord:
    from core.learning import training
    from core.learning.recipe import parse_recipe

    return training.train(project, parse_recipe(recipe), progress)


@_in_project
def import_scores(progress: Progress, project: Project, file: str) -> RunRecord:
    from core.learning import sharing

    return sharing.import_scores(project, Path(file), progress)


@_in_project
def apply_run(progress: Progress, project: Project, file: str) -> RunRecord:
    from core.learning import sharing

    return sharing.apply_run(project, Path(file), progress)


@_in_project
def save_run(progress: Progress, project: Project, run: str, target: str) -> None:
    """The window has asked about image features already."""
    from core.learning import sharing

    sharing.save_run(project, run, Path(target), progress, allow_image_features=True)


@_in_project
def export_features(progress: Progress, project: Project, run: str, target: str) -> None:
    from core.learning import embedding

    embedding.write_features(project, embedding.run_features(project, run, progress), Path(target))


@_in_project
def export(
    progress: Progress, project: Project, target: str, format_name: str, run: str = "", split: str = "", ids: str = ""
) -> Exported:
    progress.begin("Exporting")
    chosen = Split(split) if split else None
    if format_name in REVIEWED_FORMATS:
        return export_reviewed(project, Path(target), format_name, chosen)
    listed = read_ids(Path(ids)) if ids else None
    return export_suggestions(project, project.runs.load(run), Path(target), format_name, chosen, listed)


@_in_project
def tune(progress: Progress, project: Project, run: str, goal: str | list[Any], with_training: bool) -> list[Any]:
    """Only proposes: the window applies it, as a step that can be undone."""
    from core.tuning.methods import Method, Requirement, propose

    wish = Method(goal) if isinstance(goal, str) else Requirement(*goal)
    proposal = propose(project, project.runs.load(run), wish, progress, with_training)
    return [proposal.thresholds.to_stored(), proposal.as_text()]
