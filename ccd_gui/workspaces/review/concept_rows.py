"""The list of one image's concepts."""

from dataclasses import dataclass

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QMouseEvent, QPainter
from PySide6.QtWidgets import QFrame, QListWidget, QStyledItemDelegate, QStyleOptionViewItem

from ccd.base.text import counted
from ccd.domain.concepts import Concept
from ccd.domain.labels import State
from ccd.domain.review import Sheet
from ccd_gui.widgets.basic import plain_tooltip
from ccd_gui.widgets.theme import COLOURS
from ccd_gui.workspaces.review.state_icons import STATE_COLOURS, draw_state_icon

ROW_KEYS = "1234567890"
_TEXT_LEFT = 56
_CHOICE_SIDE = 19


@dataclass(frozen=True)
class RowView:
    title: str
    remark: str
    score: float | None
    threshold: float
    state: State
    ticked: bool
    suggested: bool


def _view(sheet: Sheet, concept_id: int, concept: Concept) -> RowView:
    state, score, suggested = sheet.state(concept_id), sheet.scores.get(concept_id), sheet.is_suggested(concept_id)
    imported, marks = sheet.annotations.imported_state(concept_id), sheet.marks(concept_id)
    if imported is State.PRESENT:
        origin = "in labels, suggested" if suggested else "in labels, missed" if sheet.run else "in labels"
    elif imported is State.UNSURE:
        origin = "unsure in labels"
    elif suggested:
        origin = "suggested" if imported is State.UNDECIDED else "suggested, not in labels"
    else:
        is_added = state is State.PRESENT and concept_id not in sheet.usual
        origin = "below threshold" if concept_id in sheet.below_threshold else "added" if is_added else ""
    decided = state.value if state is not State.UNDECIDED else ""
    frames = sorted({mark.frame + 1 for mark in marks if mark.frames > 1})
    where = f" on frame{'s' * (len(frames) > 1)} {', '.join(map(str, frames))}" if frames else ""
    parts = [
        decided,
        counted(len(marks), "mark") + where if marks else "",
        origin,
        concept.code if concept.name else "",
    ]
    dispute = sheet.annotations.disputes.get(concept_id)
    remark = f"Readers differ: {dispute}" if dispute else " · ".join(filter(None, parts))
    ticked = sheet.is_ticked(concept_id)
    return RowView(
        concept.title,
        remark[:1].upper() + remark[1:],
        score,
        min(sheet.threshold(concept_id), 1),
        state,
        ticked,
        suggested,
    )


def _tick_box(area: QRectF) -> QRectF:
    return QRectF(area.left() + 26, area.center().y() - 11, 22, 22)


def _choices(area: QRectF) -> dict[State, QRectF]:
    top, step = area.bottom() - _CHOICE_SIDE - 3, _CHOICE_SIDE + 3
    return {
        state: QRectF(area.right() - 5 - step * (len(STATE_COLOURS) - at), top, _CHOICE_SIDE, _CHOICE_SIDE)
        for at, state in enumerate(STATE_COLOURS)
    }


class ConceptRows(QListWidget):
    toggled = Signal(int)
    decided = Signal(int, State)

    def __init__(self) -> None:
        super().__init__()
        self.views: list[RowView] = []
        self.keys = list(ROW_KEYS)
        self.setAccessibleName("Concepts of this image")
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setItemDelegate(_RowPainter(self))

    def present(self, sheet: Sheet | None, concepts: list[Concept]) -> None:
        self.views = [_view(sheet, concept, concepts[concept]) for concept in sheet.rows] if sheet else []
        while self.count() > len(self.views):
            self.takeItem(self.count() - 1)
        self.addItems([""] * (len(self.views) - self.count()))
        for at, view in enumerate(self.views):
            self.item(at).setText(f"{view.title}. {view.remark}")  # for screen readers
            self.item(at).setToolTip(plain_tooltip(f"{view.title}\n{view.remark}"))
        self.viewport().update()

    def keyboardSearch(self, search: str) -> None:
        """Off: letters are commands here."""

    def mousePressEvent(self, event: QMouseEvent) -> None:
        index = self.indexAt(event.position().toPoint())
        if not index.isValid() or event.button() != Qt.MouseButton.LeftButton:
            return
        self.setCurrentRow(index.row())
        area = QRectF(self.visualRect(index))
        for state, box in _choices(area).items():
            if box.contains(event.position()):
                self.decided.emit(index.row(), State.UNDECIDED if self.views[index.row()].state is state else state)
        if event.position().x() < area.left() + _TEXT_LEFT:
            self.toggled.emit(index.row())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mousePressEvent(event)


class _RowPainter(QStyledItemDelegate):
    def __init__(self, rows: ConceptRows) -> None:
        super().__init__(rows)
        self._rows = rows

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        line = option.fontMetrics.height()
        return QSize(100, line + max(line, _CHOICE_SIDE) + 10)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        at, area = index.row(), QRectF(option.rect)
        view = self._rows.views[at]
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if at == self._rows.currentRow():
            painter.fillRect(area, QColor(COLOURS.selection))
        painter.fillRect(QRectF(area.left(), area.bottom() - 1, area.width(), 1), QColor(COLOURS.panel))
        painter.setPen(QColor(COLOURS.muted))
        key_area = QRectF(area.left(), area.top(), 26, area.height())
        painter.drawText(key_area, Qt.AlignmentFlag.AlignCenter, "".join(self._rows.keys[at : at + 1]))

        # A filled mark is a decision. An outlined tick is only what Enter would accept.
        if view.state is State.UNDECIDED:
            sign, ink = (State.PRESENT, COLOURS.accent) if view.ticked else (State.UNDECIDED, COLOURS.faint)
            draw_state_icon(painter, _tick_box(area), sign, ink, None, ink)
        else:
            draw_state_icon(painter, _tick_box(area), view.state, COLOURS.base, STATE_COLOURS[view.state], None)
        for state, box in _choices(area).items():
            ink = STATE_COLOURS[state] if state is view.state else COLOURS.faint
            draw_state_icon(painter, box, state, ink, None, ink if state is view.state else None)

        line = option.fontMetrics.height()
        upper = QRectF(area.left() + _TEXT_LEFT, area.top() + 4, area.width() - _TEXT_LEFT - 8, line)
        taken = self._paint_score(painter, upper, view) if view.score is not None else 0
        font = QFont(option.font)
        font.setWeight(QFont.Weight.DemiBold if view.ticked else QFont.Weight.Normal)
        _draw_line(painter, upper.adjusted(0, 0, -taken, 0), view.title, font, view.ticked or view.suggested)
        font = QFont(option.font)
        font.setPointSizeF(font.pointSizeF() * 0.88)
        lower = upper.translated(0, line + 2).adjusted(0, 0, -3 * (_CHOICE_SIDE + 3), 0)
        _draw_line(painter, lower, view.remark, font, bright=False)
        painter.restore()

    def _paint_score(self, painter: QPainter, line: QRectF, view: RowView) -> float:
        """A percentage, and a bar with a notch at the threshold. Returns the width that they take."""
        score = view.score or 0
        # A calibrated probability is never certain, so it is not rounded to look so.
        text = "<1%" if score < 0.005 else f"{min(score, 0.99):.0%}"
        painter.setPen(QColor(COLOURS.text if view.suggested else COLOURS.muted))
        painter.drawText(line, Qt.AlignmentFlag.AlignRight, text)
        bar = QRectF(line.right() - painter.fontMetrics().horizontalAdvance("99%") - 46, line.center().y() - 2, 40, 5)
        painter.fillRect(bar, QColor(COLOURS.line))
        filled = bar.adjusted(0, 0, -bar.width() * (1 - score), 0)
        painter.fillRect(filled, QColor(COLOURS.accent if view.suggested else COLOURS.muted))
        notch = bar.left() + bar.width() * view.threshold
        painter.setPen(QColor(COLOURS.text))
        painter.drawLine(QPointF(notch, bar.top() - 2), QPointF(notch, bar.bottom() + 2))
        return line.right() - bar.left() + 8


def _draw_line(painter: QPainter, area: QRectF, text: str, font: QFont, bright: bool) -> None:
    painter.setFont(font)
    painter.setPen(QColor(COLOURS.text if bright else COLOURS.muted))
    shown = painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()))
    painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)
