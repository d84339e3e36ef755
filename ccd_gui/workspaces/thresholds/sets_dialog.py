"""A run's named sets of thresholds, side by side."""

from functools import partial

from PySide6.QtWidgets import QDialog, QLineEdit, QVBoxLayout, QWidget

from ccd.analysis.tuning.evidence import Evidence, SetSummary
from ccd.base.errors import UserError
from ccd.domain.thresholds import Thresholds
from ccd.presentation.runs import HEADING_HELP
from ccd.presentation.thresholds import set_cells, set_headings
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ask, button, label, row
from ccd_gui.widgets.table import Column, Table

_SAMPLES = [
    "A name of fair length",
    "00.0%, 000 own, 00 off",
    "0.000",
    "0.000–0.000",
    "0.000",
    "00000",
    "0.000",
    "0.000",
    "",
]


class SetsDialog(QDialog):
    def __init__(self, parent: QWidget, session: Session, evidence: Evidence) -> None:
        super().__init__(parent)
        assert session.run is not None
        self._session, self._evidence, self._run = session, evidence, session.run.record.run
        self.setWindowTitle(f"Sets of thresholds for run {self._run}")
        self._sets: list[tuple[str, Thresholds]] = []
        self.rows: list[list[str]] = []
        self._comparer = session.background()
        columns = [
            Column(heading, partial(self._cell, at), None, _SAMPLES[at], HEADING_HELP.get(heading, ""))
            for at, heading in enumerate(set_headings(evidence.judge.aim))
        ]
        self.table = Table("Sets", columns)
        self.table.empty_text = "Judging the sets on images held out…"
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
        self.resize(1240, 340)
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

        def present(summaries: list[SetSummary]) -> None:
            self._sets, self.rows = list(sets.items()), list(map(set_cells, summaries))
            self.table.show_keys(range(len(summaries)))
            self._enable()

        self.table.show_keys([])
        self._enable()
        self._comparer.run(partial(self._evidence.compare_sets, sets, next(iter(sets.values()))), present)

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
