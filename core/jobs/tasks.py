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


def _paths(names: list[str] | None) -> list[Path] | None:
    return None if names is None else [Path(name) for name in names]


def survey(progress: Progress, source: str, label_files: list[str] | None) -> SurveySummary:
    return summarise_survey(survey_folder(Path(source), _paths(label_files), progress))


def create(progress: Progress, project: str, source: str, label_files: list[str] | None) -> None:
    create_project(Path(project), Path(source), _paths(label_files), progress)


def create_demo(progress: Progress, project: str) -> None:
    from core.phantoms import write_phantoms

    source = Path(project).with_name("Synthetic images")
    if not source.exists():
        write_phantoms(source, _DEMO_IMAGES, progress)
    create_project(Path(project), source, None, progress, [_DEMO_NOTE])


def train(progress: Progress, project: str, recipe: dict[str, Any]) -> RunRecord:
    from core.learning import training
    from core.learning.recipe import parse_recipe

    with Project(Path(project)) as opened:
        return training.train(opened, parse_recipe(recipe), progress)


def import_scores(progress: Progress, project: str, file: str) -> RunRecord:
    from core.learning import sharing

    with Project(Path(project)) as opened:
        return sharing.import_scores(opened, Path(file), progress)


def apply_run(progress: Progress, project: str, file: str) -> RunRecord:
    from core.learning import sharing

    with Project(Path(project)) as opened:
        return sharing.apply_run(opened, Path(file), progress)


def save_run(progress: Progress, project: str, run: str, target: str) -> None:
    """The window has asked about image features already."""
    from core.learning import sharing

    with Project(Path(project)) as opened:
        sharing.save_run(opened, run, Path(target), progress, allow_image_features=True)


def export_features(progress: Progress, project: str, run: str, target: str) -> None:
    from core.learning import embedding

    with Project(Path(project)) as opened:
        embedding.write_features(opened, embedding.run_features(opened, run, progress), Path(target))


def export(
    progress: Progress, project: str, target: str, format_name: str, run: str = "", split: str = "", id_file: str = ""
) -> Exported:
    progress.begin("Exporting")
    chosen = Split(split) if split else None
    with Project(Path(project)) as opened:
        if format_name in REVIEWED_FORMATS:
            return export_reviewed(opened, Path(target), format_name, chosen)
        ids = read_ids(Path(id_file)) if id_file else None
        return export_suggestions(opened, opened.runs.load(run), Path(target), format_name, chosen, ids)


def find_device(progress: Progress) -> None:
    from core.learning.device import start_keras

    progress.begin("Looking for a GPU")
    progress.send(DeviceInUse(start_keras().description))


TASKS: dict[str, Callable[..., Any]] = {
    task.__name__: task
    for task in (
        survey,
        create,
        create_demo,
        train,
        import_scores,
        apply_run,
        save_run,
        export_features,
        export,
        find_device,
    )
}
