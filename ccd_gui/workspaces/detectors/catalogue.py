"""The list of detectors on offer."""

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QSize, Qt
from PySide6.QtGui import QColor, QFont, QPainter
from PySide6.QtWidgets import QFrame, QListWidget, QStyledItemDelegate, QStyleOptionViewItem

from ccd.models.catalogue import presets
from ccd_gui.widgets.theme import COLOURS


class Catalogue(QListWidget):
    def __init__(self) -> None:
        super().__init__()
        self.estimates: dict[str, str] = {}
        self.setAccessibleName("Detectors")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setMinimumWidth(220)
        self.setItemDelegate(_EntryPainter(self))
        self.presets = presets()
        self.addItems(list(self.presets))
        for at, preset in enumerate(self.presets.values()):
            self.item(at).setToolTip(preset.summary)
        self.setCurrentRow(0)


class _EntryPainter(QStyledItemDelegate):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue)
        self._catalogue = catalogue

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, 2 * option.fontMetrics.height() + 14)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        name, area = index.data(), option.rect.adjusted(10, 6, -10, -6)
        painter.save()
        if index.row() == self._catalogue.currentRow():
            painter.fillRect(option.rect, QColor(COLOURS.selection))
        font = QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        painter.setPen(QColor(COLOURS.text))
        painter.drawText(area, Qt.AlignmentFlag.AlignLeft, name)
        font = QFont(option.font)
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        painter.setPen(QColor(COLOURS.muted))
        painter.drawText(area, Qt.AlignmentFlag.AlignRight, self._catalogue.estimates.get(name, ""))
        summary = painter.fontMetrics().elidedText(
            self._catalogue.presets[name].summary, Qt.TextElideMode.ElideRight, area.width()
        )
        painter.drawText(area, Qt.AlignmentFlag.AlignBottom, summary)
        painter.restore()
