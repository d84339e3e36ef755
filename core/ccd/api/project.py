"""A project, as a notebook sees it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from ccd.analysis.comparison import run_summaries
from ccd.api import tables
from ccd.api.errors import explains_errors
from ccd.api.handle import Handle, PathLike, as_path
from ccd.api.progress import send, tell
from ccd.api.run import Run
from ccd.api.tables import ConceptNames
from ccd.base.errors import UserError
from ccd.base.text import counted
from ccd.domain.aim import Aim
from ccd.domain.path_groups import AUTOMATIC
from ccd.domain.splits import Split
from ccd.models.catalogue import DEFAULT_DETECTOR, make_recipe
from ccd.presentation.importing import grouping_text, imported_text, update_text
from ccd.services.exporting.tables import labelled_concepts
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.importing.updating import Imported, Update
from ccd.services.overview import describe
from ccd.services.requests.importing import CreateProject, ImportLabels, Rescan
from ccd.services.requests.review import ImportedMarks, ImportMarks
from ccd.services.requests.training import ApplyRun, ImportScores, Train
from ccd.storage.database import is_project

_RUN_FIGURES = ("images", "f1", "baseline_f1", "macro_f1", "baseline_macro_f1")


class Project:
    """Get one from `ccd.create` or `ccd.open`. Each call reads the project afresh, and there is nothing to close.

    Tables of cases share one index, the case ids. `split` is "train", "valid", "test" or "all".
    """

    def __init__(self, handle: Handle) -> None:
        self._handle = handle

    @property
    def folder(self) -> Path:
        return self._handle.folder

    def __repr__(self) -> str:
        with self._handle.opened() as project:
            sizes = [f"{count:,} {split}" for split in Split if (count := project.images.in_split(split).sum())]
            run = f"current run {project.runs.current}" if project.runs.current else "no run yet"
            concepts = counted(len(labelled_concepts(project)), "concept")
        return f"<ccd.Project {self.folder.name}: {', '.join(sizes)}; {concepts}; {run}>"

    @explains_errors
    def cases(self, split: str = "all") -> pd.DataFrame:
        """Returns each case's split, pseudonymous patient, study and series, and its status in Review.

        `labelled` says whether it is fully labelled, and `problem` why it cannot be read. `identify=True` adds `file`.
        """
        with self._handle.verified() as project:
            return tables.cases(project, *self._handle.rows(project, split), self._handle.identify)

    @explains_errors
    def concepts(self) -> pd.DataFrame:
        """Returns each concept's name and number of positive cases, by code."""
        with self._handle.opened() as project:
            return tables.concepts(project)

    @explains_errors
    def labels(self, split: str = "all", concepts: ConceptNames = None) -> pd.DataFrame:
        """Returns cases × concepts: 1, 0, or NaN where unknown or unsure. Decisions override imported labels."""
        with self._handle.verified() as project:
            return tables.labels(project, *self._handle.rows(project, split), concepts)

    @explains_errors
    def decisions(self) -> pd.DataFrame:
        """Returns the log, oldest first, by case id. A row with no concept confirms or reopens the whole case."""
        with self._handle.verified() as project:
            return tables.decisions(project, self._handle.identify)

    @explains_errors
    def marks(self) -> pd.DataFrame:
        """Returns the points and boxes, by case id, in pixels. A point has no width or height."""
        with self._handle.verified() as project:
            return tables.marks(project, self._handle.identify)

    @explains_errors
    def train(
        self,
        detector: str = DEFAULT_DETECTOR,
        settings: Mapping[str, Any] | None = None,
        *,
        paper: bool = False,
        **more_settings: Any,
    ) -> Run:
        """Trains a detector, scores every case and makes the run the current one.

        Settings are those of `ccd.detectors(name)`, as in `train("default", size=224, head="logistic")`. One whose
        key has a dot goes in the dictionary: `train("ae", {"head.epochs": 20})`.
        """
        given = {**(settings or {}), **more_settings}
        recipe = make_recipe(detector, {key: _as_setting(key, value) for key, value in given.items()}, paper)
        return Run(self._handle, self._handle.send(Train(recipe.model_dump())))

    @explains_errors
    def run(self, run: str | int | None = None) -> Run:
        """Returns the current run, or the one with this id or number."""
        with self._handle.opened() as project:
            return Run(self._handle, project.runs.resolve(None if run is None else str(run)))

    @explains_errors
    def runs(self) -> pd.DataFrame:
        """Returns a row for each run, with its held-out figures on today's validation labels."""
        with self._handle.opened() as project:
            summaries, current = run_summaries(project), project.runs.current
        rows = []
        for summary in summaries:
            record, found = summary.record, summary.evaluation
            figures = [*(getattr(found, name) for name in _RUN_FIGURES), *found.interval] if found else [0] + [None] * 6
            rows.append([record.run, record.detector, record.run == current, *figures, record.seconds, record.device])
        columns = ["run", "detector", "current", *_RUN_FIGURES, "f1_low", "f1_high", "seconds", "device"]
        return pd.DataFrame(rows, columns=columns).set_index("run")

    @explains_errors
    def apply(self, run_file: PathLike) -> Run:
        """Scores the cases with a .ccdrun file, as a new run."""
        return Run(self._handle, self._handle.send(ApplyRun(as_path(run_file))))

    @explains_errors
    def import_scores(self, file: PathLike) -> Run:
        """Makes a run of scores from elsewhere: a table like `Run.scores().dropna().to_csv()`, or an .npz."""
        return Run(self._handle, self._handle.send(ImportScores(as_path(file))))

    @explains_errors
    def import_labels(self, *files: PathLike) -> Imported:
        """Replaces the imported labels of the cases that these tables list. Decisions stay as they are."""
        if not files:
            raise UserError("Give at least one label file.")
        imported = self._handle.send(ImportLabels(LabelChoice(list(map(as_path, files))), self._handle.identify))
        tell(imported_text(imported))
        return imported

    @explains_errors
    def import_marks(self, file: PathLike, *, reader: str | None = None) -> ImportedMarks:
        """Adds points or boxes from a table of `ID,Concept,x,y`, and optionally `width,height`."""
        return self._handle.send(ImportMarks(as_path(file), reader))

    @explains_errors
    def rescan(self, source: PathLike | None = None, *, group_by: str | None = None) -> Update:
        """Adds and scores new images, and follows moved ones. With `source`, looks for the images there."""
        folder = None if source is None else as_path(source)
        update = self._handle.send(Rescan(folder, group_by=group_by, identify=self._handle.identify)).update
        tell(update_text(update))
        return update

    @explains_errors
    def export(
        self, path: PathLike, format: str | None = None, *, split: str | None = None, ids: PathLike | None = None
    ) -> Path:
        """As `ccd export`, in any of its formats, with the current run. Returns the path."""
        return self._handle.export(path, format, split, None, ids)


def _as_setting(key: str, value: Any) -> Any:
    """As `--set` would give it: a path as text, and several extractors joined by +."""
    if key == "features" and isinstance(value, list | tuple):
        return "+".join(value)
    return os.fspath(as_path(value)) if isinstance(value, os.PathLike) else value


@explains_errors
def open(project: PathLike, *, identify: bool = False) -> Project:
    """Opens a project's folder. DICOM cases have pseudonyms as ids, unless `identify` names them by their files."""
    handle = Handle(as_path(project).resolve(), identify)
    with handle.opened():
        return Project(handle)


@explains_errors
def create(
    project: PathLike,
    source: PathLike,
    *,
    labels: PathLike | Sequence[PathLike] | None = None,
    aim: Literal["findings", "challenge"] | None = None,
    group_by: str = AUTOMATIC,
    identify: bool = False,
) -> Project:
    """Makes a project from a folder of images, which is never changed. The options are those of `ccd new`."""
    if is_project(folder := as_path(project)):
        raise UserError(f"{project} is a project already. Use ccd.open({os.fspath(project)!r}), or another folder.")
    files = [labels] if isinstance(labels, str | os.PathLike) else labels
    if aim is not None and aim not in list(Aim):
        raise UserError(f'There is no aim "{aim}". Choose from: {", ".join(Aim)}.')
    choice = LabelChoice(None if files is None else list(map(as_path, files)))
    send(CreateProject(folder, as_path(source), choice, group_by, None if aim is None else Aim(aim), identify))
    handle = Handle(folder.resolve(), identify)
    with handle.opened() as created:
        overview = describe(created, identify)
    tell(grouping_text(overview.grouping), *overview.notes)
    if overview.unreadable:
        tell(f"{counted(len(overview.unreadable), 'image')} cannot be read. The column problem of cases() says why.")
    return Project(handle)
