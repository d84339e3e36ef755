"""Keeps shortcuts from acting while a menu, the menu bar or a popup has the keyboard."""

from PySide6.QtCore import QEvent, QObject
from PySide6.QtGui import QKeyEvent, QKeySequence, QShortcutEvent
from PySide6.QtWidgets import QApplication, QMenuBar, QWidget


def _menu_or_popup() -> QWidget | None:
    if popup := QApplication.activePopupWidget():
        return popup.focusWidget() or popup
    return focus if isinstance(focus := QApplication.focusWidget(), QMenuBar) else None


class ShortcutGuard(QObject):
    """An event filter for actions. It gives the key of a shortcut that it stops to the menu or popup."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QShortcutEvent) and (receiver := _menu_or_popup()):
            self._send_as_plain_key(event.key(), receiver)
            return True
        if event.type() == QEvent.Type.ShortcutOverride and _menu_or_popup():
            event.accept()
            return True
        return False

    def _send_as_plain_key(self, keys: QKeySequence, receiver: QWidget) -> None:
        """Filters the application only meanwhile, since that costs a Python call for each of its events."""
        key, application = keys[0], QApplication.instance()  # type: ignore[index]
        assert application is not None
        text = name.lower() if len(name := QKeySequence(key.key()).toString()) == 1 else ""
        application.installEventFilter(self)
        application.sendEvent(receiver, QKeyEvent(QEvent.Type.KeyPress, key.key(), key.keyboardModifiers(), text))
        application.removeEventFilter(self)
