"""The data set in numbers, and how often each concept occurs."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtWidgets import QWidget

from ccd.analysis.audit.statistics import SplitStatistics, positives_in, split_statistics
from ccd.analysis.browsing import Query
from ccd.domain.labels import Truth
from ccd.domain.splits import Split
from ccd.presentation.audit import STATISTICS_HEADINGS, frequency_chart, statistics_rows, statistics_sentence
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import column, label, row
from ccd_gui.widgets.chart_view import ChartView
from ccd_gui.widgets.table import Column, Table


@dataclass(frozen=True)
class LabelStatistics:
    splits: list[SplitStatistics]
    positives: np.ndarray
    """Of shape (splits, concepts)."""

    @classmethod
    def of(cls, truth: Truth, splits: np.ndarray) -> "LabelStatistics":
        return cls(split_statistics(truth, splits), np.array([positives_in(truth, splits == split) for split in Split]))


class StatisticsPage(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._rows: list[list[str]] = []
        self._positives = np.zeros((len(Split), 0), int)
        self.summary = label(wrap=True)
        self.spreads = Table(
            "Statistics", [self._spread_column(at, heading) for at, heading in enumerate(STATISTICS_HEADINGS)]
        )
        counts = [self._count_column(at, split) for at, split in enumerate(Split)]
        self.concepts = Table("Concepts", [Column("Concept", self._title), *counts], several=True)
        self.chart = ChartView()
        lower = row(self.concepts, self.chart)
        lower.setStretch(0, 2)
        lower.setStretch(1, 3)
        hint = label("Pick concepts to mark them in the plot. A double click opens one in Review.", "muted")
        self.setLayout(row(column(self.summary, self.spreads, lower, hint, margin=10, spacing=10)))
        self.concepts.picked.connect(self._draw)
        self.concepts.opened.connect(self._review)
        session.closing.connect(lambda: self.concepts.show_keys([]))

    def present(self, statistics: LabelStatistics) -> None:
        self._rows, self._positives = statistics_rows(statistics.splits), statistics.positives
        self.summary.setText(
            "\n".join(map(statistics_sentence, statistics.splits)) or "No image is fully labelled yet."
        )
        self.spreads.show_keys(range(len(self._rows)))
        self.spreads.setFixedHeight((len(self._rows) + 1) * self.spreads.verticalHeader().defaultSectionSize() + 8)
        self.concepts.show_keys(np.argsort(-self._positives[0], kind="stable"))
        self._draw()

    def _title(self, concept: int) -> str:
        return self._session.project.concepts[concept].title

    def _spread_column(self, at: int, heading: str) -> Column:
        def values(keys: np.ndarray) -> list[float]:
            return [float(self._rows[key][at].replace(",", "")) for key in keys]

        return Column(heading, lambda key: self._rows[key][at], values if at > 1 else None, "000,000.00" * (at != 1))

    def _count_column(self, at: int, split: Split) -> Column:
        return Column(
            split.capitalize(), lambda c: f"{self._positives[at, c]:,}", lambda c: self._positives[at, c], "000,000"
        )

    def _draw(self) -> None:
        titles = [concept.title for concept in self._session.project.concepts]
        self.chart.present(frequency_chart(self._positives[0], self.concepts.selected, titles))

    def _review(self, concept: int) -> None:
        self._session.selection.change_query(**vars(Query(concept)))
        self._session.workspace_wanted.emit("Review")
