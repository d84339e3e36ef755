"""Actions, declared as data. Each has a menu entry that shows its shortcut."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget


@dataclass(frozen=True)
class Command:
    """Only a command that `repeats` runs again while its key is held."""

    text: str
    run: Callable[[], object]
    keys: Sequence[str] = ()
    enabled: Callable[[], bool] = lambda: True
    repeats: bool = False


class Commands(QObject):
    """Makes actions, and keeps them enabled or not. A disabled action's key does nothing."""

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._made: list[tuple[QAction, Command]] = []

    def add(self, menu: QMenu, commands: Iterable[Command | None], within: Sequence[QWidget] = ()) -> None:
        """None is a separator. With `within`, keys work only while one of those widgets has the focus."""
        for command in commands:
            if command is None:
                menu.addSeparator()
                continue
            action = QAction(command.text, self, autoRepeat=command.repeats)
            action.setShortcuts([QKeySequence(key) for key in command.keys])
            action.triggered.connect(lambda checked=False, run=command.run: run())
            menu.addAction(action)
            for widget in within:
                action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
                widget.addAction(action)
            self._made.append((action, command))

    def refresh(self) -> None:
        for action, command in self._made:
            action.setEnabled(command.enabled())

    def shortcuts(self) -> list[tuple[str, str]]:
        native = QKeySequence.SequenceFormat.NativeText
        return [
            (action.shortcut().toString(native), action.text().replace("&", "").rstrip("…"))
            for action, command in self._made
            if command.keys
        ]
