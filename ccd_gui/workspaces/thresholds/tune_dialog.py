"""Automatic tuning: choose a method, see what it would do, and only then apply it."""

from typing import Final

from PySide6.QtWidgets import QComboBox, QDialog, QDoubleSpinBox, QRadioButton, QVBoxLayout, QWidget

from ccd.analysis.tuning.methods import Method, Proposal, Requirement
from ccd.base.text import counted
from ccd.domain.thresholds import Thresholds
from ccd.services.requests.thresholds import Tune
from ccd_gui.state.session import Session
from ccd_gui.tasks.jobs import Job
from ccd_gui.widgets.basic import button, label, row
from ccd_gui.widgets.job_strip import JobRow

_MEASURES: Final = ("sensitivity", "precision")
_METHODS = {
    Method.GLOBAL: "One global threshold: the best for the overall F1",
    Method.MEDIAN: "One global threshold: the median of the best in five folds",
    Method.PER_CONCEPT: "A threshold for each concept, where that helps on images held out",
}


class TuneDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, concept: int | None, with_training: bool) -> None:
        super().__init__(parent)
        assert session.run is not None
        self.setWindowTitle("Tune thresholds")
        self._session, self._run, self._concept, self._with_training = session, session.run, concept, with_training
        self._job: Job | None = None
        self.proposed: Thresholds | None = None
        self.methods = {method: QRadioButton(text) for method, text in _METHODS.items()}
        name = "the chosen concept" if concept is None else session.project.concepts[concept].title[:40]
        self.required = QRadioButton(f"For {name}, a".replace("&", "&&"))
        self.measure = QComboBox()
        self.measure.addItems(_MEASURES)
        self.least = QDoubleSpinBox(decimals=1, minimum=1, maximum=99.9, value=90, suffix="%")
        self.least.setKeyboardTracking(False)
        self.outcome = label(wrap=True)
        self.outcome.setMinimumHeight(5 * self.fontMetrics().height())
        self.apply_button = button("Apply", self.accept, "primary")
        self.apply_button.setDefault(True)

        self._layout = QVBoxLayout(self)
        self._layout.setSpacing(10)
        for choice in self.methods.values():
            self._layout.addWidget(choice)
        self._layout.addLayout(row(self.required, self.measure, label("of at least"), self.least, None))
        self._layout.addWidget(label("Concepts that are locked or switched off stay as they are.", "muted"))
        self._layout.addWidget(self.outcome, 1)
        self._layout.addLayout(row(None, button("Cancel", self.reject), self.apply_button))
        self.setMinimumWidth(640)
        for widget in (self.required, self.measure, self.least):
            widget.setEnabled(concept is not None)
        for choice in (*self.methods.values(), self.required):
            choice.toggled.connect(lambda checked: self._propose() if checked else None)
        self.measure.activated.connect(self._require)
        self.least.valueChanged.connect(self._require)
        self.finished.connect(self._stop)
        session.run_changed.connect(self.reject)
        self.methods[Method.PER_CONCEPT].setChecked(True)

    def _require(self) -> None:
        self._propose() if self.required.isChecked() else self.required.setChecked(True)

    def _stop(self) -> None:
        if self._job and self._job in self._session.jobs.running:
            self._job.succeeded.disconnect(self._present)
            self._job.cancel()
        self._job = None

    def _goal(self) -> Method | Requirement:
        if self.required.isChecked():
            assert self._concept is not None
            return Requirement(self._concept, _MEASURES[self.measure.currentIndex()], self.least.value() / 100)
        return next(method for method, choice in self.methods.items() if choice.isChecked())

    def _propose(self) -> None:
        self._stop()
        self.apply_button.setEnabled(False)
        self.outcome.clear()
        job = self._job = self._session.start_job(
            "Tuning", Tune(self._goal(), self._run.record.run, self._with_training)
        )
        self._layout.insertWidget(self._layout.indexOf(self.outcome), JobRow(job, can_cancel=False))
        job.then(self._present)
        job.failed.connect(self.outcome.setText)

    def _present(self, proposal: Proposal) -> None:
        proposed = self.proposed = proposal.thresholds
        rules = self._run.thresholds.rules.items()
        replaced = sum(not rule.tuned and proposed.level(at) != self._run.thresholds.level(at) for at, rule in rules)
        warning = f"\n\nThis replaces {counted(replaced, 'threshold')} that you set. Undo takes it back."
        self.outcome.setText(proposal.as_text() + (warning if replaced else ""))
        self.apply_button.setEnabled(True)
