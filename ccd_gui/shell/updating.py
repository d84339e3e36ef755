"""Bringing more into the open project: images, labels, concepts and other readers' decisions."""

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from ccd.domain.image_ids import ImageIndex
from ccd_gui.dialogs.files import choose_file
from ccd_gui.state.session import Session


def rescan(session: Session) -> None:
    session.change_project("Looking for new images", "rescan")


def relink(window: QWidget, session: Session) -> None:
    if folder := QFileDialog.getExistingDirectory(window, "Choose the folder where the images are now"):
        session.change_project("Relinking images", "rescan", new_source=folder)


def import_labels(window: QWidget, session: Session) -> None:
    from ccd.formats.image_tables import AS_FOUND
    from ccd.services.importing.survey import LabelChoice
    from ccd_gui.dialogs.label_file import LabelFileDialog  # its formats are not needed to start the window

    if (file := choose_file(window, "Import labels", "Tables (*.csv *.tsv *.txt *.xlsx)")) is None:
        return
    path, copy = file.resolve(), session.project.for_another_thread()

    def find_images() -> ImageIndex:
        with copy() as project:
            return project.image_index()

    def start() -> None:
        choice = LabelChoice([path], {str(path): dialog.correction})
        session.change_project("Importing labels", "import_labels", choice=choice.to_stored())

    dialog = LabelFileDialog(window, path, find_images, AS_FOUND, "Import")
    dialog.accepted.connect(start)
    dialog.open()


def merge_decisions(window: QWidget, session: Session) -> None:
    if file := choose_file(window, "Merge another reader's decisions", "Decisions (*.json)"):
        session.change_project("Merging decisions", "merge_decisions", file=str(file))


def load_umls(window: QWidget, session: Session) -> None:
    if file := choose_file(window, "Choose MRCONSO.RRF", "UMLS names (*.RRF *.rrf)"):
        question = "Your CUIs get their names and synonyms.\nAlso add these CUIs or terms (; between, or * for all):"
        wanted, is_given = QInputDialog.getText(window, "Load from UMLS", question)
        if is_given:
            session.change_project("Loading from UMLS", "load_umls", file=str(file), wanted=wanted.split(";"))
