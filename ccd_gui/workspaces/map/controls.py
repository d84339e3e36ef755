"""How the map is laid out and coloured."""

import html

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QFormLayout, QLabel, QSpinBox, QWidget

from ccd.analysis.exploring.map_data import ColourBy, Colouring, MapStyle
from ccd.analysis.exploring.spaces import UmapSettings
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import row
from ccd_gui.widgets.concept_box import ConceptBox

_COLOURINGS = {
    ColourBy.SPLIT: "Split",
    ColourBy.CONCEPTS: "Up to three concepts",
    ColourBy.SCORE: "A concept's score",
    ColourBy.F1: "Each image's F1",
    ColourBy.STATUS: "Review status",
}


class MapControls(QWidget):
    layout_changed = Signal()
    look_changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._concepts: list[int | None] = [None] * 3
        self.method, self.colour_by = QComboBox(), QComboBox()
        self.method.addItems(["UMAP", "PCA"])
        self.colour_by.addItems(list(_COLOURINGS.values()))
        usual = UmapSettings()
        self.neighbours = QSpinBox(minimum=2, maximum=200, value=usual.neighbours)
        self.min_distance = QDoubleSpinBox(maximum=0.99, singleStep=0.05, value=usual.min_distance)
        self.seed = QSpinBox(maximum=9999, prefix="seed ")
        self.sample = QSpinBox(minimum=1, maximum=100, value=100, singleStep=5, suffix="%")
        self.sample.setToolTip("A sample, stratified by each image's rarest concept")
        self.hide_outliers, self.colour_blind = QCheckBox("Hide outliers"), QCheckBox("Colours for colour blindness")
        self.boxes = [ConceptBox(session, f"{place} concept") for place in ("First", "Second", "Third")]
        self.legend = QLabel(textFormat=Qt.TextFormat.RichText)
        self.legend.setMinimumWidth(1)

        form = self._form = QFormLayout(self, verticalSpacing=4)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Layout", row(self.method, self.seed))
        form.addRow("Neighbours", self.neighbours)
        form.addRow("Least distance", self.min_distance)
        form.addRow("Show", row(self.sample, self.hide_outliers))
        form.addRow("Colour by", self.colour_by)
        for widget in (*self.boxes, self.colour_blind, self.legend):
            form.addRow(widget)

        for spin_box in (self.neighbours, self.min_distance, self.seed, self.sample):
            spin_box.setKeyboardTracking(False)
            spin_box.valueChanged.connect(self.look_changed if spin_box is self.sample else self.layout_changed)
        self.method.activated.connect(self.layout_changed)
        for signal in (self.colour_by.activated, self.hide_outliers.clicked, self.colour_blind.clicked):
            signal.connect(self.look_changed)
        for at, box in enumerate(self.boxes):
            box.setClearButtonEnabled(True)
            box.chosen.connect(lambda concept, at=at: self.set_concept(at, concept))
            box.textEdited.connect(lambda text, at=at: None if text else self.set_concept(at, None))
        self.layout_changed.connect(self._show_what_applies)
        self.look_changed.connect(self._show_what_applies)
        session.closing.connect(self._forget_concepts)
        self._show_what_applies()

    @property
    def umap(self) -> UmapSettings | None:
        settings = UmapSettings(self.neighbours.value(), self.min_distance.value(), self.seed.value())
        return None if self.method.currentIndex() else settings

    @property
    def map_style(self) -> MapStyle:
        colour_by, sample = list(_COLOURINGS)[self.colour_by.currentIndex()], self.sample.value() / 100
        return MapStyle(
            colour_by, tuple(self._concepts), self.colour_blind.isChecked(), sample, self.hide_outliers.isChecked()
        )

    def set_concept(self, at: int, concept: int | None) -> None:
        self._concepts[at] = concept
        self.boxes[at].setText("" if concept is None else self._session.project.concepts[concept].title)
        self.boxes[at].setCursorPosition(0)
        if self.map_style.colour_by not in (ColourBy.CONCEPTS, ColourBy.SCORE):
            self.colour_by.setCurrentText(_COLOURINGS[ColourBy.CONCEPTS])
        self.look_changed.emit()

    def show_legend(self, colouring: Colouring | None, shown: np.ndarray) -> None:
        lines = []
        for at, name in colouring.legend(shown) if colouring else ():
            assert colouring is not None
            text = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideMiddle, self.width() - 24)
            lines.append(f'<span style="color: {colouring.colours[at]}">●</span> {html.escape(text)}')
        self.legend.setText("<br>".join(lines))

    def _forget_concepts(self) -> None:
        self._concepts = [None] * 3
        for box in self.boxes:
            box.clear()

    def _show_what_applies(self) -> None:
        count = {ColourBy.CONCEPTS: 3, ColourBy.SCORE: 1}.get(self.map_style.colour_by, 0)
        for at, box in enumerate(self.boxes):
            self._form.setRowVisible(box, at < count)
        self._form.setRowVisible(self.colour_blind, count == 3)
        for widget in (self.neighbours, self.min_distance, self.seed):
            widget.setEnabled(self.umap is not None)
