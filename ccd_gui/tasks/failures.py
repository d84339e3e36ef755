"""The log, and what happens to an error that nothing else has caught."""

import logging
import sys
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from platformdirs import user_log_path
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget

from ccd.base.errors import explain, where_it_failed

LOG = logging.getLogger("ccd")


def log_path() -> Path:
    return user_log_path("CCD", appauthor=False, ensure_exists=True) / "ccd.log"


def show_failure(window: QWidget, text: str) -> None:
    """One dialog at a time: an error in painting would raise one for each frame."""
    if not any(box.isVisible() for box in window.findChildren(QMessageBox, "failure")):
        box = QMessageBox(QMessageBox.Icon.Warning, "CCD", text, parent=window)
        box.setObjectName("failure")
        box.setTextFormat(Qt.TextFormat.PlainText)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()


def report_failures(window: QWidget) -> None:
    handler = RotatingFileHandler(log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True)
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    LOG.addHandler(handler)

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        LOG.error(where_it_failed(error))
        unexpected = f"An unexpected error occurred: {error}\n\nYour decisions are saved. Help ▸ Open log says where."
        show_failure(window, explain(error) or unexpected)

    sys.excepthook = report
