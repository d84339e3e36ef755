"""Bringing marks, concepts and other readers' decisions into the open project."""

from PySide6.QtWidgets import QInputDialog, QWidget

from ccd.presentation.review import marks_text, merge_text, umls_text
from ccd.services.requests.review import ImportMarks, LoadUmls, MergeDecisions
from ccd_gui.dialogs.files import choose_file
from ccd_gui.state.session import Session


def import_marks(window: QWidget, session: Session) -> None:
    if file := choose_file(window, "Import points and boxes", "Tables (*.csv *.tsv *.txt *.xlsx)"):
        session.change_project("Importing marks", ImportMarks(file), marks_text)


def merge_decisions(window: QWidget, session: Session) -> None:
    if file := choose_file(window, "Merge another reader's decisions", "Decisions (*.json)"):
        session.change_project("Merging decisions", MergeDecisions(file), merge_text)


def load_umls(window: QWidget, session: Session) -> None:
    if file := choose_file(window, "Choose MRCONSO.RRF", "UMLS names (*.RRF *.rrf)"):
        question = "Your CUIs get their names and synonyms.\nAlso add these CUIs or terms (; between, or * for all):"
        wanted, is_given = QInputDialog.getText(window, "Load from UMLS", question)
        if is_given:
            session.change_project("Loading from UMLS", LoadUmls(file, wanted.split(";")), umls_text)
