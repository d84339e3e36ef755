"""Keeps the viewer on the current image and frame, and the images around it decoded."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from ccd.imaging.loading import UnreadableImage, load_scan
from ccd.imaging.scan import Scan
from ccd.services.importing.checking import holds_another_picture
from ccd_gui.state.session import Session
from ccd_gui.widgets.pictures import Pictures
from ccd_gui.workspaces.review.viewer import Viewer

_NEIGHBOURS_DECODED = (0, 1, 2, -1, 3)
_WAIT_FOR_PICTURE_SECONDS = 0.025


class Showing(QObject):
    visibility_changed = Signal(bool)

    def __init__(self, session: Session, viewer: Viewer) -> None:
        super().__init__(viewer)
        self._session, self._viewer = session, viewer
        self._scans = Pictures(self, megabytes=400, threads=2)
        self._frames, self._checker = session.background(), session.background()
        self._path: Path | None = None
        self._frame = 0
        self._scans.arrived.connect(self._show_if_awaited)
        viewer.frame_wanted.connect(self.step_frame)
        session.selection.current_changed.connect(self._follow_current)

    def look_again(self) -> None:
        self._scans.forget()
        self._path = None
        self._follow_current()

    def step_frame(self, step: int) -> None:
        scan, path = self._viewer.scan, self._path
        if scan is None or path is None or (frame := min(max(self._frame + step, 0), scan.frames - 1)) == self._frame:
            return
        self._frame = frame
        if not self._frames.is_busy:  # a wheel that outruns the decoder still shows frames on the way
            self._load_frame(path)

    def _load_frame(self, path: Path) -> None:
        frame = self._frame

        def read() -> Scan | str:
            try:
                return load_scan(path, frame)
            except UnreadableImage as error:
                return str(error)

        def show(scan: Scan | str) -> None:
            if isinstance(scan, str):
                self._session.warned.emit(f"Frame {frame + 1} cannot be shown: {scan}.")
            else:
                self._viewer.show_frame(scan)
            if frame != self._frame:
                self._load_frame(path)

        self._frames.run(read, show)

    def _follow_current(self) -> None:
        session = self._session
        if session.selection.current is None:
            self._path = None
            self._present("No image passes the filter. Change it, or choose Clear.")
            return
        path = session.project.image_path(session.selection.current)
        if path == self._path:
            return
        self._path = None
        places = [session.selection.place + step for step in _NEIGHBOURS_DECODED]
        near = [session.selection.images[place] for place in places if 0 <= place < len(session.selection.images)]
        self._scans.want([session.project.image_path(image) for image in near])
        self._scans.get(path, _WAIT_FOR_PICTURE_SECONDS)
        self._path, image = path, session.selection.current
        self._show_if_awaited(path)
        session.read(
            self._checker, lambda project: holds_another_picture(project, image), partial(self._withhold_if, path)
        )

    def _withhold_if(self, path: Path, is_replaced: bool) -> None:
        """A decision would go to the picture that the file used to hold."""
        if is_replaced and path == self._path:
            self._path = None
            self._present(
                "This file now holds another picture than the one that the project knows.\n\n"
                "Choose File ▸ Look for new images to take it in."
            )

    def _show_if_awaited(self, path: Path) -> None:
        if path == self._path:
            scan = self._scans.get(path)
            if isinstance(scan, str):
                scan = (
                    f"This image cannot be shown: {scan}.\n{path}\n\nGo on to the next, or choose Review ▸ Look again."
                )
            self._present("Loading…" if scan is None else scan)

    def _present(self, content: Scan | str) -> None:
        self._frames.forget()
        self._frame = content.frame if isinstance(content, Scan) else 0
        self._viewer.present(content)
        self.visibility_changed.emit(isinstance(content, Scan))
