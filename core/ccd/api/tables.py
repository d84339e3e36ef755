"""DataFrames of a project and its runs. Rows are `images`, under `index`; concept columns are named by code."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ccd.base.blocks import in_blocks
from ccd.base.errors import UserError
from ccd.domain.concepts import find_concept
from ccd.domain.opinions import WHOLE_IMAGE, merged
from ccd.domain.review import Status
from ccd.domain.runs import Run
from ccd.domain.thresholds import LEVELS, NEVER
from ccd.services.exporting import tables
from ccd.storage.decision_history import HISTORY_COLUMNS, whole_history
from ccd.storage.project import Project

ConceptNames = str | Sequence[str] | None


def _columns(project: Project, concepts: np.ndarray) -> pd.Index:
    return pd.Index(tables.codes_of(project, concepts), name="concept")


def _chosen(project: Project, available: np.ndarray, names: ConceptNames) -> np.ndarray:
    """Returns the ids of the named concepts, in the order given; or all that are available."""
    if names is None:
        return available
    names = [names] if isinstance(names, str) else list(names)
    concepts = np.array([find_concept(project.concepts, name) for name in names], np.int64)
    if len(lacking := np.flatnonzero(~np.isin(concepts, available))):
        raise UserError(f'This run does not model "{names[lacking[0]]}". Label more images with it, and train again.')
    return concepts


def cases(project: Project, images: np.ndarray, index: pd.Index, identify: bool) -> pd.DataFrame:
    statuses = np.array([status.name.lower() for status in sorted(Status)])[project.statuses()]
    columns = {
        "split": project.images.splits,
        **tables.case_keys(project),
        "status": statuses,
        "labelled": project.truth().complete,
        "problem": [project.images.problems.get(image) for image in range(len(project.images))],
        **({"file": project.images.paths} if identify else {}),
    }
    return pd.DataFrame(columns).iloc[images].set_axis(index)


def concepts(project: Project) -> pd.DataFrame:
    kept = tables.labelled_concepts(project)
    names = [project.concepts[concept].title for concept in kept]
    return pd.DataFrame(
        {"name": names, "positives": project.truth().present.sum(axis=0)[kept]}, _columns(project, kept)
    )


def labels(project: Project, images: np.ndarray, index: pd.Index, names: ConceptNames) -> pd.DataFrame:
    truth = project.truth()
    concepts = _chosen(project, tables.labelled_concepts(project), names)
    states = np.concatenate([tables.label_rows(truth, block, concepts) for block in in_blocks(images)])
    return pd.DataFrame(np.where(states < 0, np.float32("nan"), states), index, _columns(project, concepts), copy=False)


def decisions(project: Project, identify: bool) -> pd.DataFrame:
    log = pd.DataFrame(whole_history(project.database, len(project.images)), columns=HISTORY_COLUMNS)
    ids, merges = project.exported_ids(identify), project.decisions.merges()
    project.reload_concepts()  # the log may be newer than the table of concepts
    log.index = pd.Index([ids[image] for image in log.pop("image")], name="ID")
    is_whole = log["concept"] == WHOLE_IMAGE
    log["state"] = log["state"].mask(is_whole, np.where(log["state"] == "present", "confirmed", "reopened"))
    log["concept"] = [None if at == WHOLE_IMAGE else project.concepts[merged(at, merges)].code for at in log["concept"]]
    log["time"] = pd.to_datetime(log["time"], utc=True, format="ISO8601")
    return log.astype({"concept": object, "score": float, "suggested": bool, "blind": bool, "undone": bool})


def marks(project: Project, identify: bool) -> pd.DataFrame:
    ids = project.exported_ids(identify)
    rows = [
        (ids[image], project.concepts[concept].code, mark.x, mark.y, mark.width, mark.height, mark.frame)
        for (image, concept), held in project.decisions.marks().items()
        for mark in held
    ]
    return pd.DataFrame(rows, columns=["ID", "concept", "x", "y", "width", "height", "frame"]).set_index("ID")


def scores(project: Project, run: Run, images: np.ndarray, index: pd.Index, names: ConceptNames = None) -> pd.DataFrame:
    concepts = _chosen(project, tables.scored_concepts(run), names)
    values = np.empty((len(images), len(concepts)), np.float32)
    for block in in_blocks(np.arange(len(images))):
        values[block] = tables.score_rows(run, images[block], concepts)
    return pd.DataFrame(values, index, _columns(project, concepts), copy=False)


def suggestions(
    project: Project, run: Run, images: np.ndarray, index: pd.Index, names: ConceptNames = None
) -> pd.DataFrame:
    concepts = _chosen(project, tables.scored_concepts(run), names)
    values = run.suggestions(images, len(project.concepts))[:, concepts].astype(bool).toarray()
    return pd.DataFrame(values, index, _columns(project, concepts), copy=False)


def thresholds(project: Project, run: Run) -> pd.Series:
    concepts = tables.scored_concepts(run)
    levels = np.array([run.thresholds.level(concept) for concept in concepts.tolist()])
    return pd.Series(np.where(levels == NEVER, np.nan, levels / LEVELS), _columns(project, concepts), name="threshold")
