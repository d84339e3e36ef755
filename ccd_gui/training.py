"""Training the default detector from the window."""

from typing import Any

from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QFileDialog, QWidget

from ccd_gui.session import Session
from core.text import duration

_WEIGHTS_FOLDER = "weights_folder"


def weights_folder() -> str:
    return str(QSettings().value(_WEIGHTS_FOLDER, "", type=str))


class Training:
    def __init__(self, window: QWidget, session: Session) -> None:
        self._window = window
        self._session = session

    @property
    def can_start(self) -> bool:
        return self._session.is_open and not self._session.jobs.is_running("train")

    def start(self) -> None:
        session, folder = self._session, self._session.project.folder
        changes = {"backbone": weights_folder()} if weights_folder() else {}
        job = session.jobs.start("Training", "train", project=str(folder), detector="default", changes=changes)

        def finish(record: dict[str, Any]) -> None:
            f1 = "" if record["f1"] is None else f" F1 on the validation images is {record['f1']:.3f}."
            session.told.emit(" ".join([f"Trained in {duration(record['seconds'])}.{f1}", *job.notices[:3]]))
            if session.is_open and session.project.folder == folder:
                session.refresh()

        job.succeeded.connect(finish)
        job.failed.connect(session.warned)

    def choose_weights(self) -> None:
        title = "Choose the folder with config.json and model.safetensors"
        if folder := QFileDialog.getExistingDirectory(self._window, title, weights_folder()):
            QSettings().setValue(_WEIGHTS_FOLDER, folder)
            self._session.told.emit(f"Training will use the weights in {folder}.")

    def use_hub_weights(self) -> None:
        QSettings().remove(_WEIGHTS_FOLDER)
        self._session.told.emit("Training will use the weights from Hugging Face.")

    def find_device(self) -> None:
        if not self._session.jobs.is_running("find_device"):
            self._session.jobs.start("Checking the device", "find_device").failed.connect(self._session.warned)
