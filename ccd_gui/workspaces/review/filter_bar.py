"""Choosing which images to review, and in what order."""

from collections.abc import Iterable
from enum import StrEnum

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QSpinBox, QWidget

from ccd.analysis.browsing import Order, Progression, Query
from ccd.domain.splits import Split
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, button, label, row
from ccd_gui.widgets.concept_box import ConceptBox


class FilterBar(QWidget):
    """Emits `finished` when the keys should go back to reviewing."""

    finished = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._choices: list[tuple[QComboBox, str, list[StrEnum | None]]] = []
        self.concept = ConceptBox(session, "Filter by concept")
        self.concept.setClearButtonEnabled(True)
        self.concept.setMinimumWidth(150)
        self.split = self._choice("split", [None, *Split], "All splits", "{}")
        self.status = self._choice("status", [None, *Progression], "Any status", "{}")
        self.order = self._choice("order", Order, "", "sort: {}")
        self.lowest, self.highest = self._percentage("Lowest confidence"), self._percentage("Highest confidence")
        self.disagreeing = QCheckBox("Disagrees with labels")
        self.reset = button("Clear", self.clear, "link")
        confidence = label("Confidence", "muted")
        confidence.setToolTip("The score of the chosen concept, or else the mean score of an image's suggestions")
        widgets = (self.concept, self.split, self.status, confidence, self.lowest, label("to", "muted"), self.highest)
        self.picked = ShortLabel("chip")
        rest = self.disagreeing, self.picked, self.reset, None, self.order
        self.setLayout(row(*widgets, *rest, margins=(8, 6, 8, 6)))
        self.picked.hide()

        self.concept.chosen.connect(lambda concept: self._change(concept=concept))
        self.concept.abandoned.connect(self._change)
        self.concept.textEdited.connect(lambda text: None if text else session.selection.change_query(concept=None))
        self.disagreeing.clicked.connect(lambda checked: self._change(disagreeing=checked))
        session.selection.changed.connect(self._present)

    def clear(self) -> None:
        self._change(**vars(Query(order=self._session.selection.query.order)))

    def _choice(self, field: str, values: Iterable[StrEnum | None], anything: str, pattern: str) -> QComboBox:
        box, options = QComboBox(), list(values)
        box.setAccessibleName(field.capitalize())
        box.addItems([anything if value is None else pattern.format(value).capitalize() for value in options])
        box.activated.connect(lambda at: self._change(**{field: options[at]}))
        self._choices.append((box, field, options))
        return box

    def _percentage(self, name: str) -> QSpinBox:
        box = QSpinBox(maximum=100, singleStep=5, suffix="%")
        box.setKeyboardTracking(False)
        box.setAccessibleName(name)
        box.valueChanged.connect(self._change_confidence)
        box.returnPressed.connect(self.finished)
        return box

    def _change_confidence(self) -> None:
        self._session.selection.change_query(confidence=(self.lowest.value() / 100, self.highest.value() / 100))

    def _change(self, **changes: object) -> None:
        if changes:
            self._session.selection.change_query(**changes)
        self._present()
        self.finished.emit()

    def _present(self) -> None:
        query, has_run = self._session.selection.query, self._session.shown_run is not None
        self.concept.setText("" if query.concept is None else self._session.project.concepts[query.concept].title)
        self.concept.setCursorPosition(0)
        for box, field, options in self._choices:
            box.setCurrentIndex(options.index(getattr(query, field)))
        for spin_box, share in zip((self.lowest, self.highest), query.confidence, strict=True):
            spin_box.blockSignals(True)
            spin_box.setValue(round(100 * share))
            spin_box.blockSignals(False)
            spin_box.setEnabled(has_run)
        self.concept.setEnabled(not self._session.reader.is_blind)
        self.disagreeing.setChecked(query.disagreeing)
        self.disagreeing.setEnabled(has_run)
        self.picked.setText(query.picked.title if query.picked else "")
        self.picked.setVisible(query.picked is not None)
        self.order.setItemText(0, "Sort: as listed" if query.picked else "Sort: name")
        self.reset.setVisible(query != Query(order=query.order))
