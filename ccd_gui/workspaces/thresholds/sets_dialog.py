"""A run's named sets of thresholds, side by side."""

from functools import partial

from PySide6.QtWidgets import QDialog, QLineEdit, QVBoxLayout, QWidget

from ccd.analysis.tuning.sets import HEADINGS, compare_sets
from ccd.base.errors import UserError
from ccd.domain.evaluation_set import EvaluationSet
from ccd.domain.threshold_evaluator import ThresholdEvaluator
from ccd.domain.thresholds import Thresholds
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask, button, label, row
from ccd_gui.widgets.table import Column, Table

_SAMPLES = ["A name of fair length", "00.0%, 000 own, 00 off", "0.0000", "0.0000", "0.0000", ""]


class SetsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, evaluation_set: EvaluationSet) -> None:
        super().__init__(parent)
        assert session.run is not None
        self._session, self._judged, self._run = session, evaluation_set, session.run.record.run
        self.setWindowTitle(f"Sets of thresholds for run {self._run}")
        self._sets: list[tuple[str, Thresholds]] = []
        self.rows: list[list[str]] = []
        self._comparer = session.background()
        columns = [Column(heading, partial(self._cell, at), None, _SAMPLES[at]) for at, heading in enumerate(HEADINGS)]
        self.table = Table("Sets", columns)
        self.name = QLineEdit(placeholderText="A name for the thresholds in use")
        self.problem = label(role="problem")
        self.save_button, self.use_button = button("Save", self._save), button("Use this set", self._use)
        self.delete_button = button("Delete…", self._delete)
        self.save_button.setDefault(True)
        layout = QVBoxLayout(self)
        layout.addWidget(self.table)
        layout.addWidget(self.problem)
        close = button("Close", self.accept)
        layout.addLayout(row(self.name, self.save_button, None, self.use_button, self.delete_button, close))
        self.resize(1100, 340)
        self.name.setFocus()
        self.table.picked.connect(self._enable)
        self.table.opened.connect(self._use)
        self.finished.connect(self._comparer.stop)
        session.run_replaced.connect(self.reject)
        self._compare()

    def _cell(self, at: int, key: int) -> str:
        return self.rows[key][at]

    def _enable(self) -> None:
        for widget in (self.use_button, self.delete_button):
            widget.setEnabled(any(self.table.selected))

    def _compare(self) -> None:
        sets = dict(sorted(self._session.project.runs.threshold_sets(self._run).items()))

        def present(rows: list[list[str]]) -> None:
            self._sets, self.rows = list(sets.items()), rows
            self.table.show_keys(range(len(rows)))
            self._enable()

        self.table.show_keys([])
        self._enable()
        self._comparer.run(
            lambda: compare_sets(ThresholdEvaluator(self._judged, next(iter(sets.values()))), sets), present
        )

    def _save(self) -> None:
        assert self._session.run is not None
        try:
            with self._session.own_change():
                self._session.project.runs.save_threshold_set(self._run, self._session.run.thresholds, self.name.text())
        except UserError as error:
            self.problem.setText(str(error))
            return
        self.problem.clear()
        self.name.clear()
        self._compare()

    def _use(self) -> None:
        self._session.editor.set_thresholds(self._sets[self.table.selected[0]][1])
        self._compare()

    def _delete(self) -> None:
        name = self._sets[self.table.selected[0]][0]
        if ask(self, f"Delete the set “{name}”? That cannot be undone.", "Delete"):
            self._session.project.runs.delete_threshold_set(self._run, name)
            self._compare()
