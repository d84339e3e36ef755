"""Messages that wait to be read. Unlike a dialog, the banner never takes a key meant for something else."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QFrame

from ccd_gui.widgets.basic import button, label, row

_NEWS_STAYS_MS = 15_000


class Banner(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setObjectName("banner")
        self.hide()
        self.message = label(wrap=True)
        self.message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        dismiss = button("Dismiss", self.hide, "link")
        for widget in (self.message, dismiss):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        layout = row(self.message, dismiss, margins=(12, 6, 8, 6))
        layout.setStretch(0, 1)
        self.setLayout(layout)
        self._fade = QTimer(self, singleShot=True, interval=_NEWS_STAYS_MS)
        self._fade.timeout.connect(self.hide)

    def tell(self, text: str) -> None:
        self._present(text, problem=False)
        self._fade.start()

    def advise(self, text: str) -> None:
        """Stays until it is dismissed."""
        self._present(text, problem=False)
        self._fade.stop()

    def warn(self, text: str) -> None:
        self._present(f"⚠ {text}", problem=True)
        self._fade.stop()

    def _present(self, text: str, problem: bool) -> None:
        self.message.setText(text)
        self.setProperty("problem", problem)
        self.style().polish(self)
        self.show()
