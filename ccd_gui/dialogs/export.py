"""Asks in what format, and for which images, a detector's output should be written."""

from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QDialog, QFileDialog, QFormLayout, QLineEdit, QVBoxLayout, QWidget

from ccd.analysis.comparison import Comparison
from ccd.analysis.judging import predicts_cuis
from ccd.base.text import counted
from ccd.domain.runs import Run
from ccd.domain.splits import Split
from ccd.formats.editions import EDITIONS
from ccd.presentation.runs import better_run_sentence
from ccd.services.exporting.choices import PLAIN_CSV, usual_format, usual_split
from ccd.services.requests.exporting import ALL
from ccd.storage.project import Project
from ccd_gui.widgets.basic import button, label, row


class ExportDialog(QDialog):
    def __init__(self, parent: QWidget, project: Project, run: Run) -> None:
        super().__init__(parent)
        self.setWindowTitle("Export submission")
        self.format = QComboBox()
        if predicts_cuis(project, run):
            for edition in EDITIONS.values():
                caveat = "" if edition.verified else " (layout not verified)"
                self.format.addItem(f"ImageCLEF {edition.years}{caveat}", edition.name)
        self.format.addItem("Plain CSV", PLAIN_CSV)
        self.format.setCurrentIndex(self.format.findData(usual_format(project, run)))
        self.split = QComboBox()
        for split in (*Split, None):
            if count := int(project.images.in_split(split).sum()):
                self.split.addItem(f"{(split or 'all').capitalize()} ({counted(count, 'image')})", str(split or ALL))
        self.split.setCurrentIndex(self.split.findData(str(usual_split(project) or ALL)))
        self.id_file = QLineEdit(placeholderText="Optional: the organisers' list, for the order of rows")
        self.export_button = button("Export…", self.accept, "primary")
        self.export_button.setDefault(True)

        self._runs = [run.record.run]
        self._caveat = (
            "" if predicts_cuis(project, run) else " ImageCLEF takes only CUIs, and this run has other concepts."
        )
        self._about = label(role="muted", wrap=True)
        self.warning = label(role="problem", wrap=True)
        self.use_better = QCheckBox()
        self.use_better.toggled.connect(self._describe)
        self.format.currentIndexChanged.connect(self._describe)
        self._describe()
        form = QFormLayout()
        form.addRow("&Format", self.format)
        form.addRow("&Images", self.split)
        form.addRow("Id file", row(self.id_file, button("Choose…", self._choose_id_file)))
        layout = QVBoxLayout(self)
        layout.setSpacing(12)
        layout.addWidget(self._about)
        layout.addLayout(form)
        for widget in (self.warning, self.use_better):
            layout.addWidget(widget)
            widget.hide()
        layout.addLayout(row(None, button("Cancel", self.reject), self.export_button))
        self.setMinimumWidth(580)

    @property
    def run(self) -> str:
        return self._runs[self.use_better.isChecked()]

    def offer_better_run(self, comparison: Comparison | None) -> None:
        if comparison:
            self._runs.append(comparison.first)
            self.warning.setText(f"⚠ {better_run_sentence(comparison)}")
            self.use_better.setText(f"Export &run {comparison.first} instead")
            self.warning.show()
            self.use_better.show()
            self.adjustSize()

    def _describe(self) -> None:
        is_submission = self.format.currentData() in EDITIONS
        thresholds = " It uses the challenge's thresholds, except those that you set." if is_submission else ""
        about = f"This writes what run {self.run} suggests, and nothing of people's decisions."
        self._about.setText(about + thresholds + self._caveat)
        if self.isVisible():
            self.adjustSize()

    @property
    def file_name(self) -> str:
        edition = EDITIONS.get(self.format.currentData())
        if edition is None:
            return "suggestions.csv"
        return (
            "submission.zip" if edition.strict else "submission.txt" if edition.after_id == "\t" else "submission.csv"
        )

    def _choose_id_file(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Choose the list of ids")[0]:
            self.id_file.setText(str(Path(path)))
