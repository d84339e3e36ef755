"""Dialogs that only show something."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QPlainTextEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout, QWidget

from ccd_gui.widgets import button, row


def _show(parent: QWidget, title: str, content: QWidget, width: int, height: int) -> None:
    dialog = QDialog(parent)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    layout = QVBoxLayout(dialog)
    layout.addWidget(content)
    layout.addLayout(row(None, button("Close", dialog.accept)))
    dialog.resize(width, height)
    dialog.show()


def show_text(parent: QWidget, title: str, text: str) -> None:
    _show(parent, title, QPlainTextEdit(text, readOnly=True), 720, 420)


def show_shortcuts(parent: QWidget, shortcuts: Sequence[tuple[str, str]]) -> None:
    table = QTreeWidget()
    table.setRootIsDecorated(False)
    table.setAlternatingRowColors(True)
    table.setHeaderLabels(["Key", "Action"])
    table.addTopLevelItems([QTreeWidgetItem(list(entry)) for entry in shortcuts])
    table.setColumnWidth(0, 140)
    _show(parent, "Keys", table, 440, 620)
