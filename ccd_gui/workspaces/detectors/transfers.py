"""Bringing runs in and taking them out."""

from PySide6.QtWidgets import QWidget

from ccd.analysis.exploring.spaces import Source
from ccd.domain.runs import RunRecord
from ccd.models.catalogue import recipe_for_features
from ccd.services.requests.exporting import ExportFeatures
from ccd.services.requests.training import ApplyRun, ImportScores, SaveRun
from ccd_gui.dialogs.files import choose_file, choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask

_MATRICES = "Arrays or tables (*.npz *.csv *.tsv *.txt *.xlsx)"


def _made(record: RunRecord) -> str:
    f1 = "" if record.f1 is None else f" F1 on the validation images is {record.f1:.3f}."
    return f"Made run {record.run}.{f1}"


def import_scores(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Import scores", _MATRICES):
        session.change_project("Importing scores", ImportScores(file), _made)


def import_features(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Import features", _MATRICES):
        session.training.add([recipe_for_features(file, {})])


def apply_run(parent: QWidget, session: Session) -> None:
    if file := choose_file(parent, "Apply a saved run", "Saved runs (*.ccdrun)"):
        session.change_project("Applying the run", ApplyRun(file), _made)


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
