"""Exports from the window."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from platformdirs import user_documents_path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

from ccd_gui.session import Session
from ccd_gui.widgets import ask
from core.text import counted


def choose_target(parent: QWidget, title: str, file_name: str, other_suffixes: Sequence[str] = ()) -> Path | None:
    """Asks where to save, starting where the last export went."""
    suffixes = dict.fromkeys([Path(file_name).suffix, *other_suffixes])
    folder = str(QSettings().value("export_folder", str(user_documents_path())))
    dialog = QFileDialog(parent, title, folder, ";;".join([*(f"*{suffix}" for suffix in suffixes), "All files (*)"]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(file_name).suffix)
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(chosen[1:]) if chosen[0] == "*" else None)
    dialog.selectFile(file_name)
    dialog.finished.connect(dialog.deleteLater)
    if not dialog.exec():
        return None
    target = Path(dialog.selectedFiles()[0])
    QSettings().setValue("export_folder", str(target.parent))
    return target


def choose_file(parent: QWidget, title: str, patterns: str) -> Path | None:
    chosen = QFileDialog.getOpenFileName(parent, title, "", f"{patterns};;All files (*)")[0]
    return Path(chosen) if chosen else None


class Exporting:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window = window
        self._session = session

    def submission(self) -> None:
        from ccd_gui.dialogs.export import ExportDialog  # its formats are not needed to start the window

        run = self._session.run
        assert run is not None
        dialog = ExportDialog(self._window, self._session.project, run)

        def export() -> None:
            choices = {"split": dialog.split.currentData(), "ids": dialog.id_file.text().strip()}
            self._export(dialog.file_name, dialog.format.currentData(), run=run.record.run, **choices)

        dialog.accepted.connect(export)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def reviewed_labels(self, suffix: str) -> None:
        self._export(f"reviewed.{suffix}", f"reviewed-{suffix}")

    def decisions(self) -> None:
        self._export("decisions.json", "decisions")

    def structured_reports(self) -> None:
        title = "Choose where to put the folder of reports. They carry each patient's name and id"
        if parent := QFileDialog.getExistingDirectory(self._window, title):
            self._start(Path(parent) / f"CCD reports {datetime.now():%Y-%m-%d %H.%M.%S}", "dicom-sr")

    def toggle_identifying(self) -> None:
        question = "The names of DICOM files may name patients. Use them in exports, until the project is closed?"
        self._session.identify = not self._session.identify and ask(self._window, question, "Use file names")

    def _export(self, file_name: str, format_name: str, **choices: str) -> None:
        if target := choose_target(self._window, "Export", file_name):
            self._start(target, format_name, **choices)

    def _start(self, target: Path, format_name: str, **choices: str) -> None:
        arguments = {"target": str(target), "format_name": format_name, "identify": self._session.identify}
        job = self._session.start_job("Exporting", "export", **arguments, **choices)
        job.succeeded.connect(self._report)
        job.failed.connect(self._session.warned)

    def _report(self, done: dict[str, Any]) -> None:
        message = " ".join([f"Wrote {counted(done['images'], 'image')} to {done['path']}.", *done["notes"]])
        (self._session.warned if done["notes"] else self._session.told).emit(message)
