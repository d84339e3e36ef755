"""Automatic tuning: choose a method, see what it would do, and only then apply it."""

from typing import Final

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QDialog, QDoubleSpinBox, QRadioButton, QVBoxLayout, QWidget

from ccd.analysis.tuning.methods import Method, Requirement
from ccd.base.text import counted
from ccd.domain.aim import aim_of
from ccd.domain.thresholds import Thresholds
from ccd.presentation.evaluation import headline, score_sentence
from ccd.presentation.thresholds import METHOD_TITLES, proposal_remark
from ccd.services.requests.thresholds import Tune
from ccd.services.thresholds import Proposal
from ccd_gui.state.session import Session
from ccd_gui.tasks.jobs import Job
from ccd_gui.widgets.basic import button, label, row
from ccd_gui.widgets.job_strip import JobRow
from ccd_gui.workspaces.thresholds.confusion_view import ConfusionView

_MEASURES: Final = ("sensitivity", "precision")


class TuneDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, concept: int | None, with_training: bool) -> None:
        super().__init__(parent)
        assert session.run is not None
        self.setWindowTitle("Tune thresholds")
        self._session, self._run, self._concept, self._with_training = session, session.run, concept, with_training
        self._job: Job | None = None
        self.proposed: Thresholds | None = None
        self.methods = {
            method: QRadioButton(METHOD_TITLES[method]) for method in Method.offered_for(aim_of(session.project))
        }
        name = "the chosen concept" if concept is None else session.project.concepts[concept].title[:40]
        self.required = QRadioButton(f"For {name}, a".replace("&", "&&"))
        self.measure = QComboBox()
        self.measure.addItems(_MEASURES)
        self.least = QDoubleSpinBox(decimals=1, minimum=1, maximum=99.9, value=90, suffix="%")
        self.least.setKeyboardTracking(False)
        self.outcome = label(wrap=True)
        self.outcome.setMinimumHeight(5 * self.fontMetrics().height())
        self.outcome.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.confusion = ConfusionView()
        self.apply_button = button("Apply", self.accept, "primary")
        self.apply_button.setDefault(True)

        self._layout = QVBoxLayout(self)
        self._layout.setSpacing(10)
        for choice in self.methods.values():
            self._layout.addWidget(choice)
        self._layout.addLayout(row(self.required, self.measure, label("of at least"), self.least, None))
        self._layout.addWidget(label("Concepts that are locked or switched off stay as they are.", "muted"))
        self._layout.addWidget(self.outcome, 1)
        self._layout.addWidget(self.confusion)
        self.confusion.setVisible(concept is not None)
        self._layout.addLayout(row(None, button("Cancel", self.reject), self.apply_button))
        self.setMinimumWidth(760)
        for widget in (self.required, self.measure, self.least):
            widget.setEnabled(concept is not None)
        for choice in (*self.methods.values(), self.required):
            choice.toggled.connect(lambda checked: self._propose() if checked else None)
        self.measure.activated.connect(self._require)
        self.least.valueChanged.connect(self._require)
        self.finished.connect(self._stop)
        session.run_changed.connect(self.reject)
        next(iter(self.methods.values())).setChecked(True)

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
        self.confusion.clear()
        job = self._job = self._session.start_job(
            "Tuning", Tune(self._goal(), self._run.record.run, self._with_training)
        )
        self._layout.insertWidget(self._layout.indexOf(self.outcome), JobRow(job, can_cancel=False))
        job.then(self._present)
        job.failed.connect(self.outcome.setText)

    def _present(self, proposal: Proposal) -> None:
        self.proposed, concepts, held_out = proposal.thresholds, self._session.project.concepts, proposal.held_out
        lines = [proposal_remark(proposal, concepts)]
        if held_out:
            is_required = isinstance(proposal.goal, Requirement)
            lines.append(f"Judged held out. {(score_sentence if is_required else headline)(held_out, '')}")
            if self._concept is not None and (result := held_out.per_concept.get(concepts[self._concept].code)):
                self.confusion.present(result.confusion, result.title)
        if proposal.replaced:
            lines.append(f"This replaces {counted(proposal.replaced, 'threshold')} that you set. Undo takes it back.")
        self.outcome.setText("\n\n".join(lines))
        self.apply_button.setEnabled(True)
