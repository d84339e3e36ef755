"""Dialogs that only show something."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QVBoxLayout, QWidget

from ccd_gui.widgets.basic import button, row


def show_widget(parent: QWidget, title: str, content: QWidget, width: int, height: int) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    layout = QVBoxLayout(dialog)
    layout.addWidget(content)
    layout.addLayout(row(None, button("Close", dialog.accept)))
    dialog.resize(width, height)
    dialog.show()


def show_text(parent: QWidget, title: str, text: str) -> None:
    show_widget(parent, title, QPlainTextEdit(text, readOnly=True), 720, 420)
