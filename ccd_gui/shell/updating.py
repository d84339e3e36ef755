"""Bringing more into the open project: images, labels, concepts and other readers' decisions."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

from ccd.domain.image_ids import ImageIndex
from ccd.formats.image_tables import AS_FOUND
from ccd.presentation.importing import imported_text, overview_text, regrouped_text, update_text
from ccd.services.importing.label_choice import LabelChoice
from ccd.services.overview import describe
from ccd.services.requests.importing import ImportLabels, Rescan
from ccd.storage.project import Project
from ccd_gui.dialogs.files import choose_file
from ccd_gui.dialogs.grouping import GroupingDialog
from ccd_gui.dialogs.label_file import LabelFileDialog
from ccd_gui.dialogs.reports import show_text
from ccd_gui.state.session import Session
from ccd_gui.tasks.background import BackgroundTask


def rescan(session: Session, new_source: Path | None = None) -> None:
    title = "Relinking images" if new_source else "Looking for new images"
    session.change_project(title, Rescan(new_source, identify=True), lambda done: update_text(done.update))


def group_patients(window: QWidget, session: Session) -> None:
    def start() -> None:
        request = Rescan(group_by=dialog.choice.group_by, identify=True)
        session.change_project("Grouping by patient", request, lambda done: regrouped_text(done.update))

    dialog = GroupingDialog(window, session.project)
    dialog.accepted.connect(start)
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def relink(window: QWidget, session: Session) -> None:
    if folder := QFileDialog.getExistingDirectory(window, "Choose the folder where the images are now"):
        rescan(session, Path(folder))


def import_labels(window: QWidget, session: Session) -> None:
    if (file := choose_file(window, "Import labels", "Tables (*.csv *.tsv *.txt *.xlsx)")) is None:
        return
    path, copy = file.resolve(), session.project.for_another_thread()

    def find_images() -> ImageIndex:
        with copy() as project:
            return project.image_index()

    def start() -> None:
        choice = LabelChoice([path], {str(path): dialog.correction})
        session.change_project("Importing labels", ImportLabels(choice, identify=True), imported_text)

    dialog = LabelFileDialog(window, path, find_images, AS_FOUND, "Import")
    dialog.accepted.connect(start)
    dialog.open()


def show_details(window: QWidget, session: Session, reader: BackgroundTask) -> None:
    def read(project: Project) -> str:
        return overview_text(describe(project, identify=True))

    session.read(reader, read, lambda text: show_text(window, "Project details", text))
