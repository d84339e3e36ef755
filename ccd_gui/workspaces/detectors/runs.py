"""The table of runs, and the comparison of two."""

from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ccd.analysis.comparison import Comparison, RunSummary, compare_runs, run_summaries
from ccd.domain.runs import RunRecord
from ccd.services.run_table import HEADINGS, run_cells
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import button, label, row
from ccd_gui.widgets.table import Column, Table

_SAMPLES = ["", "0.000", "0.000–0.000", "0.000", "0.000", "0.000", "0.00000", "00000", "GPU (NVIDIA RTX)"]


class RunsPanel(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._loader, self._comparer = session.background(), session.background()
        self.run_summaries: list[RunSummary] = []
        self.comparison: Comparison | None = None
        self._cells: list[list[str]] = []
        columns = [
            Column(heading, partial(self._cell, at), partial(self._values, at) if 0 < at < 8 else None, sample)
            for at, (heading, sample) in enumerate(zip(HEADINGS, _SAMPLES, strict=True))
        ]
        self.table = Table("Runs", columns, several=True)
        self.table.empty_text = "No runs yet. Pick a detector and choose Train."
        self.verdict = label(role="muted", wrap=True)
        self.use_button = button("Use this run", self.use)
        self.differences_button = button("Review where they differ", self.review_differences)
        footer = row(self.verdict, self.differences_button, self.use_button, margins=(8, 0, 8, 6))
        footer.setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.table)
        layout.addLayout(footer)
        self.table.picked.connect(self._follow_selection)
        self.table.opened.connect(self.use)
        session.closing.connect(lambda: self._present([]))
        self._follow_selection()

    @property
    def chosen(self) -> list[RunRecord]:
        return [self.run_summaries[key].record for key in self.table.selected]

    def reload(self) -> None:
        self._session.read(self._loader, run_summaries, self._present)

    def use(self) -> None:
        if len(self.chosen) == 1:
            self._session.use_run(self.chosen[0].run)

    def review_differences(self) -> None:
        if comparison := self.comparison:
            self._session.selection.review_images(
                f"{comparison.first} and {comparison.second} differ", comparison.differing
            )

    def _cell(self, at: int, key: int) -> str:
        is_current = at == 0 and self._session.run and self._session.run.record.run == self._cells[key][0]
        return self._cells[key][at] + ("   ● in use" if is_current else "")

    def _values(self, at: int, keys: np.ndarray) -> list[float]:
        return [float(self._cells[key][at].partition("–")[0] or "nan") for key in keys]

    def _present(self, table: list[RunSummary]) -> None:
        is_longer = len(table) > len(self.run_summaries)
        self.run_summaries, self._cells = table, [run_cells(summary) for summary in table]
        self.table.show_keys(np.arange(len(table))[::-1])
        if is_longer:
            self.table.select([len(table) - 1])
        self._follow_selection()

    def _follow_selection(self) -> None:
        names = [record.run for record in self.chosen]
        self._comparer.forget()
        self._show_comparison(None)
        self.use_button.setVisible(len(names) == 1)
        self.use_button.setEnabled(not self._session.run or names != [self._session.run.record.run])
        if len(names) == 2:
            self._session.read(self._comparer, lambda project: compare_runs(project, *names), self._show_comparison)

    def _show_comparison(self, comparison: Comparison | None) -> None:
        self.comparison = comparison
        hint = "Measured on today's validation labels. Ctrl+click a second run to compare the two."
        self.verdict.setText(comparison.as_text() if comparison else hint)
        self.differences_button.setVisible(bool(comparison and comparison.differing))
        self.changed.emit()
