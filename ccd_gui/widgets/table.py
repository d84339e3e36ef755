"""A sortable table whose cells are worked out only when they come into view."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractTableModel, QItemSelectionModel, QModelIndex, QPersistentModelIndex, Qt, Signal
from PySide6.QtGui import QColor, QPainter, QPaintEvent
from PySide6.QtWidgets import QFrame, QTableView

from ccd_gui.widgets.basic import plain_tooltip
from ccd_gui.widgets.theme import COLOURS

Index = QModelIndex | QPersistentModelIndex
_TEXT_ROLES = (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.AccessibleTextRole)
_LEFT = int(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
_RIGHT = int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
_TOP = QModelIndex()


@dataclass(frozen=True)
class Column:
    """`text` takes a row's key, and `order` gives the values to sort some keys by. With no `sample`, it stretches."""

    heading: str
    text: Callable[[int], str]
    order: Callable[[np.ndarray], Any] | None = None
    sample: str = ""
    help: str = ""


class Table(QTableView):
    """Rows are known by integer keys. They hold still while values change, until they are sorted or shown again."""

    picked = Signal()
    opened = Signal(int)

    def __init__(self, name: str, columns: Sequence[Column], several: bool = False) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.columns = columns
        self.keys = np.array([], np.int64)
        self.empty_text = ""
        self.is_dim: Callable[[int], bool] = lambda key: False
        self._given = self.keys
        self._is_filling = False
        self._rows = _Model(self)
        self.setModel(self._rows)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection if several else self.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 9)
        header = self.horizontalHeader()
        header.setHighlightSections(False)
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setSortIndicatorShown(True)
        header.sortIndicatorChanged.connect(lambda: self.show_keys(self._given))
        self._size_columns()
        self.selectionModel().selectionChanged.connect(lambda: self.viewport().update())
        self.selectionModel().selectionChanged.connect(lambda: None if self._is_filling else self.picked.emit())
        self.activated.connect(lambda index: self.opened.emit(int(self.keys[index.row()])))

    @property
    def selected(self) -> list[int]:
        return [int(self.keys[index.row()]) for index in self.selectionModel().selectedRows()]

    def set_columns(self, columns: Sequence[Column]) -> None:
        """Empties the table, and forgets how it was sorted."""
        self._rows.beginResetModel()
        self.columns, self.keys, self._given = columns, self.keys[:0], self.keys[:0]
        self._rows.endResetModel()
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self._size_columns()

    def _size_columns(self) -> None:
        header = self.horizontalHeader()
        for at, column in enumerate(self.columns):
            header.setSectionResizeMode(
                at, header.ResizeMode.Interactive if column.sample else header.ResizeMode.Stretch
            )
            if column.sample:
                widest = max(map(self.fontMetrics().horizontalAdvance, (column.heading, column.sample)))
                header.resizeSection(at, widest + 16)

    def show_keys(self, keys: Sequence[int] | np.ndarray) -> None:
        selected, header = self.selected, self.horizontalHeader()
        self._given = keys = np.asarray(keys, np.int64)
        if (at := header.sortIndicatorSection()) >= 0 and len(keys):
            column = self.columns[at]
            values = np.asarray(column.order(keys) if column.order else [column.text(k).casefold() for k in keys])
            # Numbers are first sorted from the top, with the missing ones last either way.
            turned = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
            if column.order:
                keys = keys[np.argsort(values * (1.0 if turned else -1.0), kind="stable")]
            else:
                keys = keys[np.argsort(values, kind="stable")[:: -1 if turned else 1]]
        self._rows.beginResetModel()
        self.keys = keys
        self._rows.endResetModel()
        self.select(selected)

    def select(self, keys: Sequence[int]) -> None:
        """Without emitting `picked`."""
        self._is_filling = True
        self.clearSelection()
        flags = QItemSelectionModel.SelectionFlag.Select | QItemSelectionModel.SelectionFlag.Rows
        for key in keys:
            for row in np.flatnonzero(self.keys == key).tolist():
                self.selectionModel().setCurrentIndex(self._rows.index(row, 0), flags)
        self._is_filling = False

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt's own asks the model a dozen questions for each cell, too slowly for numbers that follow a drag."""
        height, area, metrics = self.verticalHeader().defaultSectionSize(), self.viewport().rect(), self.fontMetrics()
        spans = [(self.columnViewportPosition(at) + 6, self.columnWidth(at) - 12) for at in range(len(self.columns))]
        first, selected = max(self.rowAt(0), 0), self.selected
        with QPainter(self.viewport()) as painter:
            for at, key in enumerate(self.keys[first : first + area.height() // height + 2].tolist()):
                top = self.rowViewportPosition(first) + at * height
                if key in selected:
                    painter.fillRect(0, top, area.width(), height, QColor(COLOURS.selection))
                painter.setPen(QColor(COLOURS.muted if self.is_dim(key) else COLOURS.text))
                for column, (left, width) in zip(self.columns, spans, strict=True):
                    text = column.text(key)
                    shown = text if column.order else metrics.elidedText(text, Qt.TextElideMode.ElideRight, width)
                    painter.drawText(left, top, width, height, _RIGHT if column.order else _LEFT, shown)
            if not len(self.keys):
                painter.setPen(QColor(COLOURS.muted))
                centred = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
                painter.drawText(area.adjusted(16, 0, -16, 0), centred, self.empty_text)


class _Model(QAbstractTableModel):
    def __init__(self, table: Table) -> None:
        super().__init__(table)
        self._table = table

    def rowCount(self, parent: Index = _TOP) -> int:
        return len(self._table.keys)

    def columnCount(self, parent: Index = _TOP) -> int:
        return len(self._table.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> str | None:
        if role not in _TEXT_ROLES and role != Qt.ItemDataRole.ToolTipRole:
            return None
        text = self._table.columns[index.column()].text(int(self._table.keys[index.row()]))
        return text if role in _TEXT_ROLES else plain_tooltip(text)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal:
            return None
        column = self._table.columns[section]
        answers: dict[int, Any] = {
            Qt.ItemDataRole.DisplayRole: column.heading,
            Qt.ItemDataRole.ToolTipRole: plain_tooltip(column.help),
            Qt.ItemDataRole.TextAlignmentRole: _RIGHT if column.order else _LEFT,
        }
        return answers.get(role)
