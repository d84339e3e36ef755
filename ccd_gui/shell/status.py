"""The status bar: where the reader stands, who is reading, and which device computes."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog, QStatusBar

from ccd.domain.review import Status
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, button


class StatusBar(QStatusBar):
    def __init__(self, session: Session) -> None:
        super().__init__(sizeGripEnabled=False)
        self._session = session
        self.position = ShortLabel()
        self.device = ShortLabel()
        self._find_device = button("Check for a GPU", session.training.find_device, "link")
        self._reader = button("", self.ask_reader_name, "link")
        self.addWidget(self.position, 1)
        for widget in (self.device, self._find_device, self._reader):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.addPermanentWidget(widget)
        session.selection.current_changed.connect(self._show_position)
        session.editor.edited.connect(self._show_position)
        session.jobs.started.connect(lambda job: job.device_found.connect(self._show_device))
        self._show_reader()

    def ask_reader_name(self) -> None:
        question = "The name to record with your decisions:"
        name, given = QInputDialog.getText(self.window(), "Reader", question, text=self._session.reader.name)
        if given:
            self._session.reader.rename(name)
            self._show_reader()

    def _show_reader(self) -> None:
        self._reader.setText(f"Reader: {self._session.reader.name[:40]}".replace("&", "&&"))

    def _show_device(self, description: str) -> None:
        self.device.setText(f"Device: {description}")
        self._find_device.hide()

    def _show_position(self) -> None:
        session = self._session
        shown, total = len(session.selection.images), len(session.editor.statuses)
        place = f"Image {session.selection.place + 1:,} of {shown:,}" if shown else "No images"
        filtered = f" (filtered from {total:,})" if shown < total else ""
        self.position.setText(f"{place}{filtered} · {(session.editor.statuses == Status.CONFIRMED).sum():,} confirmed")
