"""Actions, declared as data. Each has a menu entry that shows its shortcut, which the user may change."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMenu, QWidget

from ccd_gui.widgets.shortcut_guard import ShortcutGuard


@dataclass(frozen=True)
class Command:
    """Only a command that `repeats` runs again while its key is held. One with `checked` shows a tick."""

    text: str
    run: Callable[[], object]
    keys: Sequence[str] = ()
    enabled: Callable[[], bool] = lambda: True
    repeats: bool = False
    checked: Callable[[], bool] | None = None


@dataclass(frozen=True)
class Binding:
    """`menu` is the one in the menu bar. With widgets `within`, its keys work only while one of those has the focus."""

    action: QAction
    command: Command
    menu: str
    within: Sequence[QWidget]

    @property
    def name(self) -> str:
        return self.command.text.replace("&", "").rstrip("…")

    @property
    def keys(self) -> str:
        return "   ".join(key.toString(QKeySequence.SequenceFormat.NativeText) for key in self.action.shortcuts())

    @property
    def setting(self) -> str:
        return f"keys/{self.menu}: {self.name}"

    def can_clash_with(self, other: "Binding") -> bool:
        pairs = ((mine, theirs) for mine in self.within for theirs in other.within)
        return not (self.within and other.within) or any(
            a is b or a.isAncestorOf(b) or b.isAncestorOf(a) for a, b in pairs
        )


class Commands(QObject):
    """Makes actions, and keeps them enabled or not. A disabled action's key does nothing."""

    rebound = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._guard = ShortcutGuard(self)
        self.bindings: list[Binding] = []
        self.is_barred: Callable[[Binding], bool] = lambda binding: False

    def add(self, menu: QMenu, commands: Iterable[Command | None], within: Sequence[QWidget] = ()) -> None:
        """None is a separator."""
        top = menu
        while isinstance(parent := top.parent(), QMenu):
            top = parent
        for command in commands:
            if command is None:
                menu.addSeparator()
                continue
            action = QAction(command.text, self, autoRepeat=command.repeats, checkable=command.checked is not None)
            action.triggered.connect(lambda checked=False, command=command: self._run(command))
            action.installEventFilter(self._guard)
            menu.addAction(action)
            for widget in within:
                action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
                widget.addAction(action)
            self.bindings.append(binding := Binding(action, command, top.title().replace("&", ""), within))
            self._bind(binding)

    def refresh(self) -> None:
        for binding in self.bindings:
            binding.action.setEnabled(binding.command.enabled() and not self.is_barred(binding))
            if binding.command.checked:
                binding.action.setChecked(binding.command.checked())

    def key_of(self, name: str) -> str:
        keys = next((binding.keys for binding in self.bindings if binding.name == name), "")
        return keys.partition("   ")[0].replace("Return", "Enter")

    def rebind(self, binding: Binding, key: QKeySequence) -> Binding | None:
        """An empty key takes its keys away. If the key is another's, nothing changes and that one is returned."""
        for other in self.bindings:
            if other is not binding and key in other.action.shortcuts() and binding.can_clash_with(other):
                return other
        QSettings().setValue(binding.setting, key.toString())
        self._bind(binding)
        self.rebound.emit()
        return None

    def reset_keys(self) -> None:
        QSettings().remove("keys")
        for binding in self.bindings:
            self._bind(binding)
        self.rebound.emit()

    def _bind(self, binding: Binding) -> None:
        own = QSettings().value(binding.setting)
        binding.action.setShortcuts(
            [QKeySequence(key) for key in (binding.command.keys if own is None else [own]) if key]
        )

    def _run(self, command: Command) -> None:
        command.run()
        if command.checked:
            self.refresh()
