"""A trained run of a project."""

import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from ccd.analysis.comparison import compare_runs
from ccd.analysis.evaluation import evaluate
from ccd.analysis.tuning.methods import Method, Requirement
from ccd.api import tables
from ccd.api.errors import explains_errors
from ccd.api.handle import Handle, PathLike, as_path
from ccd.api.progress import send, shown_progress, tell
from ccd.api.results import Comparison, Evaluation
from ccd.api.tables import ConceptNames
from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.concepts import find_concept
from ccd.domain.runs import RunRecord
from ccd.domain.splits import parse_split
from ccd.presentation.thresholds import proposal_lines
from ccd.services.features import run_features
from ccd.services.requests.thresholds import Tune
from ccd.services.requests.training import SaveRun
from ccd.storage.project import Project

TuningMethod = Literal["global", "median", "per-concept", "operating-points"]


class Run:
    """Get one from `Project.train` or `Project.run`.

    Its tables have the index of `Project.cases`. `split` is "train", "valid", "test" or "all", and `concepts` picks
    columns by code or name.
    """

    def __init__(self, handle: Handle, record: RunRecord) -> None:
        self._handle, self._record = handle, record

    @property
    def id(self) -> str:
        return self._record.run

    @property
    def settings(self) -> dict[str, Any]:
        """The recipe that it was trained with."""
        return self._record.recipe

    @property
    def out_of_fold(self) -> bool:
        """Whether each training case's scores come from a fit that had not seen it."""
        return self._record.out_of_fold

    def __repr__(self) -> str:
        trained = f", trained on {counted(count, 'case')}" if (count := self._record.training_images) else ""
        return f"<ccd.Run {self.id} of {self._handle.folder.name}{trained}>"

    @explains_errors
    def scores(self, split: str = "all", concepts: ConceptNames = None) -> pd.DataFrame:
        """Returns float32 probabilities, cases × concepts. A case with no scores, such as an unreadable one, is NaN."""
        with self._handle.verified() as project:
            return tables.scores(project, project.runs.load(self.id), *self._handle.rows(project, split), concepts)

    @explains_errors
    def suggestions(self, split: str = "all", concepts: ConceptNames = None) -> pd.DataFrame:
        """Returns booleans, cases × concepts: what Review suggests. A case with no scores has none."""
        with self._handle.verified() as project:
            return tables.suggestions(project, project.runs.load(self.id), *self._handle.rows(project, split), concepts)

    @explains_errors
    def features(self, split: str = "all") -> pd.DataFrame:
        """Returns float32 feature vectors, cases × dimensions. An unreadable case is NaN."""
        with self._handle.verified() as project, shown_progress() as progress:
            images, index = self._handle.rows(project, split)
            features = run_features(project, self.id, progress)
        values, is_known = (
            np.full((len(images), sum(features.widths)), np.nan, np.float32),
            np.isin(images, features.images),
        )
        values[is_known] = features.take(images[is_known])
        return pd.DataFrame(values, index, copy=False)

    @explains_errors
    def thresholds(self) -> pd.Series:
        """Returns the score from which each concept is suggested. NaN for one that is switched off."""
        with self._handle.opened() as project:
            return tables.thresholds(project, project.runs.load(self.id))

    @explains_errors
    def evaluate(self, split: str = "valid") -> Evaluation:
        """Measures the run on the split's fully labelled cases, leaving out those that it has learnt."""
        chosen = parse_split(split)
        with self._handle.opened() as project:
            return Evaluation(**vars(evaluate(project, project.runs.load(self.id), chosen)), split=chosen)

    @explains_errors
    def compare(self, other: "Run | str | int") -> Comparison:
        """A paired comparison with another run of this project. Differences are this run's figure less the other's."""
        if isinstance(other, Run) and other._handle.folder != self._handle.folder:
            raise UserError("These runs are of different projects. Save one, and apply it to the other's project.")
        with self._handle.opened() as project:
            found = compare_runs(project, self.id, other.id if isinstance(other, Run) else str(other))
            ids = project.exported_ids(self._handle.identify)
        return Comparison(**vars(found), differing_ids=[ids[image] for image in found.differing])

    @explains_errors
    def tune(
        self,
        method: TuningMethod | None = None,
        *,
        concept: str | None = None,
        sensitivity: float | None = None,
        precision: float | None = None,
        with_training: bool = True,
    ) -> pd.Series:
        """Sets and returns the run's thresholds. The default method is that of the project's aim.

        With `concept`, locks its threshold where `sensitivity` or `precision` is at least that share, with 95%
        confidence. Thresholds that a person had set are kept as a named set.
        """
        with self._handle.opened() as project:
            goal = _goal(project, method, concept, sensitivity, precision)
            proposal = send(Tune(goal, self.id, with_training), project)
            kept = project.runs.replace_thresholds(self.id, proposal.thresholds)
            tell(*proposal_lines(proposal, project.concepts), kept)
        return self.thresholds()

    @explains_errors
    def use(self) -> None:
        """Makes it the project's current run, which the window and the commands use."""
        with self._handle.opened() as project:
            project.runs.make_current(self.id)

    @explains_errors
    def export(
        self,
        path: PathLike,
        format: str | None = None,
        *,
        split: str | None = None,
        ids: PathLike | None = None,
        concept: str | None = None,
    ) -> Path:
        """As `ccd export`: an ImageCLEF submission, "csv", "scores", or a concept's "locations". Returns the path."""
        return self._handle.export(path, format, split, self.id, ids, concept)

    @explains_errors
    def save(self, path: PathLike, *, allow_image_features: bool | None = None) -> Path:
        """Writes a .ccdrun file for `ccd.load_detector`, and returns its path.

        Some heads keep each training image's feature vector. For those, the default saves with a warning, True saves
        without one, and False refuses.
        """
        self._handle.send(SaveRun(as_path(path), self.id, allow_image_features is not False))
        if allow_image_features is None and self._record.details.get("keeps_image_features"):
            warnings.warn(
                f"{path} holds a feature vector for each training image, which may reveal something of it. For a file"
                ' to share, train with head="logistic".',
                stacklevel=3,
            )
        return as_path(path)


def _goal(
    project: Project, method: str | None, concept: str | None, sensitivity: float | None, precision: float | None
) -> Method | Requirement | None:
    shares = [share for share in (sensitivity, precision) if share is not None]
    if concept is None and not shares:
        if method is not None and method not in list(Method):
            raise UserError(f'There is no method "{method}". Choose from: {", ".join(Method)}.')
        return None if method is None else Method(method)
    if method or concept is None or len(shares) != 1:
        raise UserError("Give either a method, or a concept with one of sensitivity and precision.")
    if not 0 < shares[0] < 1:
        raise UserError(f"Give a share between 0 and 1, such as 0.9, not {shares[0]}.")
    return Requirement(
        find_concept(project.concepts, concept), "sensitivity" if sensitivity else "precision", shares[0]
    )
