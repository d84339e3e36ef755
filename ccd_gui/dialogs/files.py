"""Asking for a file to open or to write."""

from collections.abc import Sequence
from pathlib import Path

from platformdirs import user_documents_path
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget


def choose_target(parent: QWidget, title: str, file_name: str, other_suffixes: Sequence[str] = ()) -> Path | None:
    """Asks where to save, starting where the last export went."""
    suffixes = dict.fromkeys([Path(file_name).suffix, *other_suffixes])
    folder = str(QSettings().value("export_folder", str(user_documents_path())))
    dialog = QFileDialog(parent, title, folder, ";;".join([*(f"*{suffix}" for suffix in suffixes), "All files (*)"]))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(Path(file_name).suffix)
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(chosen[1:]) if chosen[0] == "*" else None)
    dialog.selectFile(file_name)
    dialog.finished.connect(dialog.deleteLater)
    if not dialog.exec():
        return None
    target = Path(dialog.selectedFiles()[0])
    QSettings().setValue("export_folder", str(target.parent))
    return target


def choose_file(parent: QWidget, title: str, patterns: str) -> Path | None:
    chosen = QFileDialog.getOpenFileName(parent, title, "", f"{patterns};;All files (*)")[0]
    return Path(chosen) if chosen else None
