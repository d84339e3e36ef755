"""The work that the window can ask of a worker. Arguments and results are plain JSON."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ccd.base.errors import UserError
from ccd.base.progress import DeviceInUse, Progress
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.formats.challenge import read_ids
from ccd.services.exporting import exports
from ccd.services.importing import updating
from ccd.services.importing.create import create_project
from ccd.services.importing.summary import summarise_survey
from ccd.services.importing.survey import LabelChoice, list_folder, survey_folder
from ccd.storage.backups import back_up
from ccd.storage.project import Project

_DEMO_IMAGES = {Split.TRAIN: 330, Split.VALID: 70, Split.TEST: 80}
_DEMO_NOTE = "Every image here is synthetic, and the concept codes are not UMLS codes."


TASKS: dict[str, Callable[..., Any]] = {}


def _task(work: Callable[..., Any]) -> None:
    TASKS[work.__name__] = work


@_task
def survey(progress: Progress, source: str, choice: dict[str, Any]) -> dict[str, Any]:
    """Where a table cannot be read, the user needs to be offered the tables, to correct one or choose others."""
    contents = list_folder(Path(source), progress)
    try:
        return asdict(
            summarise_survey(survey_folder(Path(source), contents, LabelChoice.from_stored(choice), progress))
        )
    except UserError as error:
        return {"problem": str(error), "files": [str(Path(source) / name) for name in contents.tables]}


@_task
def create(progress: Progress, project: str, source: str, choice: dict[str, Any]) -> None:
    create_project(Path(project), Path(source), LabelChoice.from_stored(choice), progress)


@_task
def create_demo(progress: Progress, project: str) -> None:
    from ccd.imaging.phantoms import write_phantoms

    source = Path(project).with_name("Synthetic images")
    if not source.exists():
        write_phantoms(source, _DEMO_IMAGES, progress)
    create_project(Path(project), source, None, progress, [_DEMO_NOTE])


@_task
def find_device(progress: Progress) -> None:
    from ccd.models.device import start_keras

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
    from ccd.models.recipe import parse_recipe
    from ccd.services.training import fitting

    return fitting.train(project, parse_recipe(recipe), progress)


@_in_project
def import_scores(progress: Progress, project: Project, file: str) -> RunRecord:
    from ccd.services.training import sharing

    return sharing.import_scores(project, Path(file), progress)


@_in_project
def apply_run(progress: Progress, project: Project, file: str) -> RunRecord:
    from ccd.services.training import sharing

    return sharing.apply_run(project, Path(file), progress)


@_in_project
def save_run(progress: Progress, project: Project, run: str, target: str) -> None:
    """The window has asked about image features already."""
    from ccd.services.training import sharing

    sharing.save_run(project, run, Path(target), progress, allow_image_features=True)


@_in_project
def export_features(progress: Progress, project: Project, run: str, target: str, identify: bool) -> None:
    from ccd.services import features as extraction

    extraction.write_features(project, extraction.run_features(project, run, progress), Path(target), identify)


@_in_project
def export(
    progress: Progress,
    project: Project,
    target: str,
    format_name: str,
    identify: bool,
    run: str = "",
    split: str = "",
    ids: str = "",
) -> exports.Exported:
    chosen, listed = Split(split) if split else None, read_ids(Path(ids)) if ids else None
    return exports.export(project, Path(target), format_name, progress, chosen, run, listed, identify)


@_in_project
def rescan(progress: Progress, project: Project, new_source: str | None = None) -> str:
    from ccd.services.training.rescoring import score_new_images

    text = updating.rescan(project, progress, Path(new_source) if new_source else None).as_text()
    try:
        score_new_images(project, progress)
    except UserError as error:
        progress.notice(f"New images were not scored. {error}")
    return text


@_in_project
def import_labels(progress: Progress, project: Project, choice: dict[str, Any]) -> str:
    return updating.import_labels(project, LabelChoice.from_stored(choice), progress).as_text()


@_in_project
def merge_decisions(progress: Progress, project: Project, file: str) -> str:
    from ccd.services.review import merging as exchange

    return exchange.merge_decisions(project, Path(file)).as_text()


@_in_project
def load_umls(progress: Progress, project: Project, file: str, wanted: list[str]) -> str:
    from ccd.services import concepts

    return concepts.load_umls(project, Path(file), wanted, progress)


@_in_project
def merge_concepts(progress: Progress, project: Project, concept: int, target: int) -> str:
    back_up(project.folder)
    project.merge_concepts(concept, target)
    again = " Train again, for the detector to learn them as one." if project.runs.current else ""
    return f"Merged {project.concepts[concept].title} into {project.concepts[target].title}.{again}"


@_in_project
def tune(progress: Progress, project: Project, run: str, goal: str | list[Any], with_training: bool) -> list[Any]:
    """Only proposes: the window applies it, as a step that can be undone."""
    from ccd.analysis.tuning.methods import Method, Requirement, propose

    wish = Method(goal) if isinstance(goal, str) else Requirement(*goal)
    proposal = propose(project, project.runs.load(run), wish, progress, with_training)
    return [proposal.thresholds.to_stored(), proposal.as_text()]


@_in_project
def place_images(
    progress: Progress, project: Project, source: dict[str, Any], kind: str, umap: list[Any], afresh: bool
) -> None:
    """Fills one of the caches of `ccd.analysis.exploring.spaces`."""
    from ccd.analysis.exploring import spaces
    from ccd.services.mapping import projections

    origin, settings = spaces.Source(**source), spaces.UmapSettings(*umap)
    if afresh:
        spaces.compact_cache(project, origin).clear()
        spaces.umap_cache(project, origin, settings).clear()
    if kind == "umap":
        projections.umap_places(project, origin, settings, progress)
    else:
        (projections.kernel_vectors if kind == "kernel" else projections.compact_vectors)(project, origin, progress)


@_in_project
def export_map(
    progress: Progress,
    project: Project,
    source: dict[str, Any],
    umap: list[Any] | None,
    look: dict[str, Any],
    among: str,
    target: str,
    identify: bool,
) -> None:
    """`among` is a mask of images: its bits, in hexadecimal."""
    from ccd.analysis.exploring.facts import Look
    from ccd.analysis.exploring.spaces import Source, UmapSettings
    from ccd.services.mapping import export as mapping

    mask = np.unpackbits(np.frombuffer(bytes.fromhex(among), np.uint8), count=len(project.images)).astype(bool)
    settings = UmapSettings(*umap) if umap else None
    mapping.export_map(project, Source(**source), settings, Look(**look), Path(target), progress, identify, mask)


@_in_project
def find_duplicates(progress: Progress, project: Project) -> list[Any]:
    from ccd.analysis.audit import duplicates
    from ccd.services.features import context_of

    return duplicates.find_duplicates(context_of(project, progress, 0))


@_in_project
def heat_maps(progress: Progress, project: Project, run: str, image: int, concepts: list[int]) -> list[Any]:
    from ccd.services.review import occlusion

    return [(at, falls.tolist()) for at, falls in occlusion.heat_maps(project, run, image, concepts, progress).items()]
