"""Scores, labels and cases as arrays with a row for each image. The exported files and the Python API share them."""

from collections.abc import Sequence

import numpy as np

from ccd.domain.labels import Truth
from ccd.domain.runs import Run
from ccd.storage.project import Project

PRESENT, ABSENT, UNSURE, UNKNOWN = 1, 0, -1, -2
_KEY_SOURCES = {
    "patient": ("patient", "table_patient", "path_patient"),
    "study": ("study", "table_study"),
    "series": ("series",),
}


def labelled_concepts(project: Project) -> np.ndarray:
    """Returns the ids of the concepts that have not been merged into another."""
    return np.flatnonzero([concept.merged_into is None for concept in project.concepts])


def scored_concepts(run: Run) -> np.ndarray:
    """Returns the ids of the run's concepts that have not been merged into another."""
    return run.scores.concepts[~np.isin(run.scores.concepts, list(run.retired))]


def codes_of(project: Project, concepts: np.ndarray) -> list[str]:
    return [project.concepts[concept].code for concept in concepts.tolist()]


def score_rows(run: Run, images: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """Returns float32 of shape (images, concepts). The row of an image with no scores is NaN."""
    values, is_scored = np.full((len(images), len(concepts)), np.nan, np.float32), run.scores.covers(images)
    values[is_scored] = run.scores.rows(images[is_scored])[:, np.searchsorted(run.scores.concepts, concepts)]
    return values


def label_rows(truth: Truth, images: np.ndarray, concepts: np.ndarray) -> np.ndarray:
    """Returns int8 of shape (images, concepts): PRESENT, ABSENT, UNSURE or UNKNOWN."""
    part = truth.of(images).of_concepts(concepts)
    present, known = part.dense(np.arange(len(images)))
    values = np.where(known, present, np.int8(UNKNOWN))
    values[part.doubted.toarray()] = UNSURE
    return values


def case_keys(project: Project) -> dict[str, Sequence[str | None]]:
    """Returns each image's pseudonymous patient, study and series: from its header, else a table, else its path.

    Images that the splits keep together share one patient, whatever joined them. Where none is stated, it is made up.
    """
    stored = project.image_store.keys(len(project.images))
    found = {
        name: [next(filter(None, keys), None) for keys in zip(*(stored[column] for column in columns), strict=True)]
        for name, columns in _KEY_SOURCES.items()
    }
    groups = project.groups().tolist()
    patients = {group: key for group, key in zip(groups[::-1], found["patient"][::-1], strict=True) if key}
    aliases, guessed = project.aliases(), stored["path_study"]
    for group in {group for at, group in enumerate(groups) if group != at or guessed[at]} - patients.keys():
        patients[group] = project.image_store.salted(aliases[group]) or ""
    return {**found, "patient": list(map(patients.get, groups))}
