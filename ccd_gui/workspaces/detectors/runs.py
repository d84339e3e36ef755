"""The table of runs, and the comparison of two."""

from functools import partial

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QVBoxLayout, QWidget

from ccd.analysis.comparison import Comparison, RunSummary, compare_runs, run_summaries
from ccd.domain.aim import Aim, aim_of
from ccd.domain.runs import RunRecord
from ccd.presentation.evaluation import concepts_in_brief
from ccd.presentation.runs import HEADING_HELP, comparison_sentences, run_cells, run_headings
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import button, label, row
from ccd_gui.widgets.table import Column, Table

_SAMPLES = {"Run": "", "95% interval": "0.000–0.000", "Hamming loss": "0.00000", "Device": "GPU (NVIDIA)"}


class RunsPanel(QWidget):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._loader, self._comparer = session.background(), session.background()
        self.run_summaries: list[RunSummary] = []
        self.comparison: Comparison | None = None
        self._cells: list[list[str]] = []
        self._aim = Aim.CHALLENGE
        self.table = Table("Runs", self._columns(), several=True)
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
        session.closing.connect(lambda: self._present([], self._aim))
        self._follow_selection()

    @property
    def chosen(self) -> list[RunRecord]:
        return [self.run_summaries[key].record for key in self.table.selected]

    def shown_rows(self) -> list[list[str]]:
        """With headings, in the table's order."""
        return [run_headings(self._aim), *(self._cells[key] for key in self.table.keys)]

    def reload(self) -> None:
        self._session.read(
            self._loader, lambda project: (run_summaries(project), aim_of(project)), lambda read: self._present(*read)
        )

    def use(self) -> None:
        if len(self.chosen) == 1:
            self._session.use_run(self.chosen[0].run)

    def review_differences(self) -> None:
        if comparison := self.comparison:
            self._session.selection.review_images(
                f"{comparison.first} and {comparison.second} differ", comparison.differing
            )

    def _columns(self) -> list[Column]:
        return [
            Column(
                heading,
                partial(self._cell, at),
                None if heading in ("Run", "Device") else partial(self._values, at),
                _SAMPLES.get(heading, "0.000"),
                HEADING_HELP.get(heading, ""),
            )
            for at, heading in enumerate(run_headings(self._aim))
        ]

    def _cell(self, at: int, key: int) -> str:
        is_current = at == 0 and self._session.run and self._session.run.record.run == self._cells[key][0]
        return self._cells[key][at] + ("   ● in use" if is_current else "")

    def _values(self, at: int, keys: np.ndarray) -> list[float]:
        return [float(self._cells[key][at].partition("–")[0] or "nan") for key in keys]

    def _present(self, table: list[RunSummary], aim: Aim) -> None:
        is_longer = len(table) > len(self.run_summaries)
        if aim is not self._aim:
            self._aim = aim
            self.table.set_columns(self._columns())
        self.run_summaries, self._cells = table, [run_cells(summary, aim) for summary in table]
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
        text = "Measured on today's validation labels, held out. Ctrl+click a second run to compare the two."
        if comparison:
            text = comparison_sentences(comparison)
        elif len(self.table.selected) == 1:
            text = concepts_in_brief(self.run_summaries[self.table.selected[0]].evaluation)
            text += " Ctrl+click a second run to compare the two." * (len(self.run_summaries) > 1)
        self.verdict.setText(text)
        self.differences_button.setVisible(bool(comparison and comparison.differing))
        self.changed.emit()
