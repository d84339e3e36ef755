"""Works a window as a person would: by keys, clicks and menus."""

import os

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QMessageBox

from ccd_gui.tasks.background import BackgroundTask

PATIENCE_MS = int(os.environ.get("CCD_TEST_PATIENCE_MS", 180_000))


class User:
    def __init__(self, window, qtbot):
        self.window, self.session, self.qtbot = window, window.session, qtbot
        self.review = window.tabs.workspace("Review")
        self.panel = self.review.panel
        window.show()
        self.return_to_window()

    def return_to_window(self):
        self.window.activateWindow()
        self.wait(self.window.isActiveWindow)

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def wait_for_jobs(self):
        self.wait(lambda: not self.session.jobs.running)

    def open(self, folder):
        self.window.opening.open(folder)
        self.wait(lambda: self.panel.can_decide)

    def go_to(self, name):
        self.choose(f"Go to {name}")
        self.settle()
        return self.window.tabs.workspace(name)

    def settle(self):
        self.wait(
            lambda: (
                not self.session.jobs.running and not any(t.is_busy for t in self.window.findChildren(BackgroundTask))
            )
        )

    def press(self, *keys):
        for key in keys:
            combination = QKeySequence(key)[0]
            QTest.keyClick(self._keyboard(), combination.key(), combination.keyboardModifiers())
            self.wait(lambda: self.review.viewer.message != "Loading…")

    def type(self, text):
        for letter in text:
            QTest.keyClick(self._keyboard(), letter)

    def _keyboard(self):
        return QApplication.activePopupWidget() or QApplication.focusWidget()

    def click(self, widget):
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton)

    def choose(self, text):
        (action,) = [each for each in self.window.findChildren(QAction) if each.text().replace("&", "") == text]
        assert action.isEnabled()
        action.trigger()

    def dialog(self, kind):
        (dialog,) = [each for each in self.window.findChildren(kind) if each.isVisible()]
        return dialog

    def will_save_as(self, path):
        def answer():
            dialog = self.dialog(QFileDialog)
            dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
            dialog.accept()

        QTimer.singleShot(0, answer)

    will_open = will_save_as

    def will_answer(self, text):
        def answer():
            if not isinstance(box := QApplication.activeModalWidget(), QMessageBox):
                QTimer.singleShot(10, answer)
                return
            self.question = box.text()
            next(button for button in box.buttons() if button.text() == text).click()

        QTimer.singleShot(0, answer)

    @property
    def rows(self):
        """(name, state, ticked), as on screen."""
        return [(view.title, view.state, view.ticked) for view in self.panel.rows.views]

    @property
    def message(self):
        return self.window.banner.message.text()
