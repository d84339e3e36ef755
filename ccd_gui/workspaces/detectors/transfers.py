"""Bringing runs in and taking them out."""

from PySide6.QtWidgets import QWidget

from ccd.analysis.exploring.spaces import Source
from ccd.domain.runs import RunRecord
from ccd.models.catalogue import recipe_for_features
from ccd.services.requests.base import ProjectRequest
from ccd.services.requests.exporting import ExportFeatures
from ccd.services.requests.training import ApplyRun, ImportScores, SaveRun
from ccd_gui.dialogs.files import choose_file, choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask

_MATRICES = "Arrays or tables (*.npz *.csv *.tsv *.txt *.xlsx)"


def _make_run(session: Session, title: str, request: ProjectRequest[RunRecord]) -> None:
    job, folder = session.start_job(title, request), session.project.folder

    def report(record: RunRecord) -> None:
        if session.is_open and session.project.folder == folder:
            session.training.report(record, f"Made run {record.run}.", job.notices)

    job.then(report)
    job.failed.connect(session.warned)


def import_scores(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Import scores", _MATRICES):
        _make_run(session, "Importing scores", ImportScores(file))


def import_features(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Import features", _MATRICES):
        session.training.add([recipe_for_features(file, {})])


def apply_run(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Apply a saved run", "Saved runs (*.ccdrun)"):
        _make_run(session, "Applying the run", ApplyRun(file))


def save_run(parent: QWidget, session: Session, record: RunRecord) -> None:
    question = (
        f"The head of run {record.run} keeps a feature vector for each training image, which the file would carry."
        " Such vectors may reveal something of those images. A logistic head keeps none."
    )
    if not record.details.get("keeps_image_features") or ask(parent, question, "Save it anyway"):
        target = choose_target(parent, "Save the run", f"{record.run}.ccdrun")
        if target:
            session.write_in_worker("Saving the run", SaveRun(target, record.run, allow_image_features=True), target)


def export_features(parent: QWidget, session: Session, record: RunRecord) -> None:
    if target := choose_target(parent, "Export features", f"{record.run}.npz"):
        session.write_in_worker(
            "Exporting features", ExportFeatures(target, Source.of_run(record), session.identify), target
        )
