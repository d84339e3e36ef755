"""Small widgets in the house style. Users' text goes through these, so it is never taken for markup."""

import html
from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QHBoxLayout, QLabel, QLayout, QMessageBox, QPushButton, QSizePolicy, QVBoxLayout, QWidget


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    widget.setProperty("role", role)
    return widget


def button(text: str, on_click: Callable[[], object], role: str = "") -> QPushButton:
    widget = QPushButton(text.replace("&", "&&"), autoDefault=False)
    widget.setProperty("role", role)
    widget.clicked.connect(lambda: on_click())
    return widget


def row(*items: QWidget | None, margins: tuple[int, int, int, int] = (0, 0, 0, 0)) -> QHBoxLayout:
    """None stands for stretch."""
    layout = QHBoxLayout()
    layout.setSpacing(6)
    layout.setContentsMargins(*margins)
    for item in items:
        layout.addStretch() if item is None else layout.addWidget(item)
    return layout


def column(*items: QWidget | QLayout | None, margin: int = 0, spacing: int = 6) -> QWidget:
    """None stands for stretch."""
    widget = QWidget()
    layout = QVBoxLayout(widget)
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        if item is None:
            layout.addStretch()
        else:
            layout.addLayout(item) if isinstance(item, QLayout) else layout.addWidget(item)
    return widget


def plain_tooltip(text: str) -> str:
    return f"<qt>{html.escape(text)}</qt>".replace("\n", "<br>") if text else ""


def ask(parent: QWidget, question: str, yes: str, no: str = "Cancel") -> bool:
    box = QMessageBox(QMessageBox.Icon.Question, "CCD", question, parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    agree = box.addButton(yes, QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(box.addButton(no, QMessageBox.ButtonRole.RejectRole))
    box.exec()
    return box.clickedButton() is agree


class ShortLabel(QLabel):
    """One line that gives way when space is short, instead of widening the window.

    A `live` one takes the room that it is given, so that a new text does not lay the window out again.
    """

    def __init__(self, role: str = "", live: bool = False) -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._live, self._text = live, ""

    def text(self) -> str:
        return self._text

    def setText(self, text: str) -> None:
        if text != self._text:
            self._text = text
            self.setAccessibleName(text) if self._live else super().setText(text)
            self.setToolTip(plain_tooltip(text))
            self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(40, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area = self.contentsRect()
        shown = self.fontMetrics().elidedText(self.text(), Qt.TextElideMode.ElideMiddle, area.width() + 1)
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), shown)
