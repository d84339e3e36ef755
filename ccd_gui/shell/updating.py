"""Bringing more into the open project: images, labels, concepts and other readers' decisions."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from ccd.domain.image_ids import ImageIndex
from ccd_gui.dialogs.files import choose_file
from ccd_gui.state.session import Session


def rescan(session: Session, new_source: Path | None = None) -> None:
    from ccd.services.requests.importing import Rescan  # not needed to start the window

    title = "Relinking images" if new_source else "Looking for new images"
    session.change_project(title, Rescan(new_source), lambda done: done.update.as_text())


def relink(window: QWidget, session: Session) -> None:
    if folder := QFileDialog.getExistingDirectory(window, "Choose the folder where the images are now"):
        rescan(session, Path(folder))


def import_labels(window: QWidget, session: Session) -> None:
    from ccd.formats.image_tables import AS_FOUND
    from ccd.services.importing.survey import LabelChoice
    from ccd.services.requests.importing import ImportLabels
    from ccd_gui.dialogs.label_file import LabelFileDialog  # its formats are not needed to start the window

    if (file := choose_file(window, "Import labels", "Tables (*.csv *.tsv *.txt *.xlsx)")) is None:
        return
    path, copy = file.resolve(), session.project.for_another_thread()

    def find_images() -> ImageIndex:
        with copy() as project:
            return project.image_index()

    def start() -> None:
        choice = LabelChoice([path], {str(path): dialog.correction})
        session.change_project("Importing labels", ImportLabels(choice), lambda done: done.as_text())

    dialog = LabelFileDialog(window, path, find_images, AS_FOUND, "Import")
    dialog.accepted.connect(start)
    dialog.open()
