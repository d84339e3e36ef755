"""Exports from the window."""

from datetime import datetime
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QInputDialog, QWidget

from ccd.analysis.comparison import better_run
from ccd.base.text import counted
from ccd.presentation.exporting import export_notes
from ccd.services.requests.exporting import Export, Exported, parse_split_choice
from ccd_gui.dialogs.export import ExportDialog
from ccd_gui.dialogs.files import choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask


class Exporting:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window = window
        self._session = session
        self._comparer = session.background()

    def submission(self) -> None:
        session, run = self._session, self._session.run
        assert run is not None
        dialog = ExportDialog(self._window, session.project, run)

        def export() -> None:
            if target := choose_target(self._window, "Export", dialog.file_name):
                choices = dialog.format.currentData(), dialog.run, dialog.split.currentData()
                self._start(target, *choices, dialog.id_file.text().strip())

        session.read(self._comparer, lambda project: better_run(project, run), dialog.offer_better_run)
        dialog.accepted.connect(export)
        dialog.finished.connect(self._comparer.forget)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def table(self, format_name: str) -> None:
        """Scores, labels or cases, of all images."""
        self._export(f"{format_name}.csv", format_name)

    def locations(self) -> None:
        run, concepts = self._session.run, self._session.project.concepts
        assert run is not None and run.evidence is not None
        codes = {concepts[at].title: concepts[at].code for at in run.evidence.concepts}
        title, is_chosen = QInputDialog.getItem(
            self._window, "Export locations", "Which concept?", sorted(codes), editable=False
        )
        if is_chosen and codes and (target := choose_target(self._window, "Export", "locations.csv")):
            self._start(target, "locations", run.record.run, concept=codes[title])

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

    def _export(self, file_name: str, format_name: str) -> None:
        run = self._session.run
        if target := choose_target(self._window, "Export", file_name):
            self._start(target, format_name, run.record.run if run else None)

    def _start(
        self,
        target: Path,
        format_name: str,
        run: str | None = None,
        split: str | None = None,
        id_file: str = "",
        concept: str | None = None,
    ) -> None:
        session, ids = self._session, Path(id_file) if id_file else None

        def report(done: Exported) -> None:
            notes = export_notes(done)
            message = " ".join([f"Wrote {counted(done.images, 'image')} to {done.path}.", *notes])
            (session.warned if notes else session.told).emit(message)

        request = Export(target, format_name, parse_split_choice(split), run, ids, session.identify, concept)
        job = session.start_job("Exporting", request)
        job.then(report)
        job.failed.connect(session.warned)
