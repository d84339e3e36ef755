"""Every action with its keys, and a way to change them."""

from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QDialog, QKeySequenceEdit, QLineEdit, QVBoxLayout, QWidget

from ccd_gui.widgets.actions import Commands
from ccd_gui.widgets.basic import button, label, row
from ccd_gui.widgets.table import Column, Table


class KeysDialog(QDialog):
    def __init__(self, parent: QWidget, commands: Commands) -> None:
        super().__init__(parent)
        self.setWindowTitle("Keys")
        self._commands, bindings = commands, commands.bindings
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        columns = [
            Column("Menu", lambda at: bindings[at].menu, sample="Thresholds"),
            Column("Action", lambda at: bindings[at].name),
            Column("Keys", lambda at: bindings[at].keys, sample="Ctrl+Shift+Z   Ctrl+Y"),
        ]
        self.table = Table("Keys", columns)
        self.editor = QKeySequenceEdit(maximumSequenceLength=1)
        self.editor.setAccessibleName("New key")
        self.problem = label(role="problem", wrap=True)
        layout = QVBoxLayout(self)
        for widget in (self.search, self.table, self.problem):
            layout.addWidget(widget)
        none, reset = button("No key", lambda: self._rebind(QKeySequence())), button("Reset all", commands.reset_keys)
        layout.addLayout(row(label("New key"), self.editor, none, reset, None, button("Close", self.accept)))
        self.resize(680, 620)
        self.search.textChanged.connect(self._list)
        self.table.opened.connect(lambda: self.editor.setFocus())
        self.editor.keySequenceChanged.connect(lambda key: None if key.isEmpty() else self._rebind(key))
        commands.rebound.connect(self.table.viewport().update)
        self._list("")

    def _list(self, text: str) -> None:
        bindings = self._commands.bindings
        found = [
            at for at, each in enumerate(bindings) if text.lower() in f"{each.menu} {each.name} {each.keys}".lower()
        ]
        self.table.show_keys(sorted(found, key=lambda at: (not bindings[at].keys, bindings[at].menu != "Review")))

    def _rebind(self, key: QKeySequence) -> None:
        problem = "Pick an action in the list first."
        for at in self.table.selected:
            other = self._commands.rebind(self._commands.bindings[at], key)
            problem = f"{key.toString()} is the key of “{other.name}”. Change that one first." if other else ""
        self.problem.setText(problem)
        self.editor.clear()
        self.table.setFocus()
