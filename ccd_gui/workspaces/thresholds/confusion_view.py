"""A 2×2 table of suggestions against labels, with sensitivity, specificity, PPV and NPV in its margins."""

from PySide6.QtWidgets import QGridLayout, QWidget

from ccd.domain.confusion import Confusion
from ccd.presentation.evaluation import confusion_cells
from ccd_gui.widgets.basic import ShortLabel

_ROLES = [
    ["muted", "muted", "muted", "muted"],
    ["muted", "", "", "heading"],
    ["muted", "", "", "heading"],
    ["muted", "heading", "heading", ""],
]
_STRETCHES = (6, 12, 12, 10)


class ConfusionView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cells = [[ShortLabel(role, live=True) for role in roles] for roles in _ROLES]
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 2, 0, 2)
        layout.setVerticalSpacing(1)
        for row, labels in enumerate(self.cells):
            for column, label in enumerate(labels):
                layout.addWidget(label, row, column)
                layout.setColumnStretch(column, _STRETCHES[column])

    def present(self, table: Confusion, title: str = "") -> None:
        texts = confusion_cells(table)
        texts[0][0] = title
        for labels, row in zip(self.cells, texts, strict=True):
            for label, text in zip(labels, row, strict=True):
                label.setText(text)

    def clear(self) -> None:
        for labels in self.cells:
            for label in labels:
                label.setText("")

    def text(self) -> str:
        return "\n".join("\t".join(label.text() for label in labels) for labels in self.cells)
