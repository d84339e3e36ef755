"""The log, and what happens to an error that nothing else has caught."""

import logging
import sys
from collections.abc import Callable
from logging.handlers import RotatingFileHandler
from pathlib import Path
from types import TracebackType

from platformdirs import user_log_path

from core.errors import explain


def log_path() -> Path:
    return user_log_path("CCD", appauthor=False, ensure_exists=True) / "ccd.log"


def report_failures(warn: Callable[[str], None]) -> None:
    handler = RotatingFileHandler(log_path(), maxBytes=1_000_000, backupCount=1, encoding="utf-8", delay=True)
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(message)s")

    def report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        logging.error("Uncaught error", exc_info=(kind, error, trace))
        warn(explain(error) or f"An unexpected error occurred: {error}. Help ▸ Open log has the details.")

    sys.excepthook = report
