"""Exports from the window."""

from datetime import datetime
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QFileDialog, QWidget

from ccd.base.text import counted
from ccd.services.requests.exporting import Export, Exported, parse_split_choice
from ccd_gui.dialogs.files import choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask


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
            split, ids = dialog.split.currentData(), dialog.id_file.text().strip()
            choices = {"split": parse_split_choice(split), "ids": Path(ids) if ids else None}
            self._export(dialog.file_name, dialog.format.currentData(), run=run.record.run, **choices)

        dialog.accepted.connect(export)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def table(self, format_name: str) -> None:
        """Scores, labels or cases, of all images."""
        run = self._session.run
        self._export(f"{format_name}.csv", format_name, run=run.record.run if run else None)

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

    def _export(self, file_name: str, format_name: str, **choices: Any) -> None:
        if target := choose_target(self._window, "Export", file_name):
            self._start(target, format_name, **choices)

    def _start(self, target: Path, format_name: str, **choices: Any) -> None:
        job = self._session.start_job(
            "Exporting", Export(target, format_name, identify=self._session.identify, **choices)
        )
        job.then(self._report)
        job.failed.connect(self._session.warned)

    def _report(self, done: Exported) -> None:
        message = " ".join([f"Wrote {counted(done.images, 'image')} to {done.path}.", *done.notes])
        (self._session.warned if done.notes else self._session.told).emit(message)
