"""Review: thumbnails, the image and its concepts, all within reach of the keyboard."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QMenu, QVBoxLayout

from ccd_gui.actions import Command, Commands
from ccd_gui.pictures import Pictures
from ccd_gui.review.concept_rows import ROW_KEYS
from ccd_gui.review.filter_bar import FilterBar
from ccd_gui.review.grid import ThumbnailGrid
from ccd_gui.review.panel import DecisionPanel
from ccd_gui.review.viewer import ZOOM_STEP, Viewer
from ccd_gui.session import Session
from ccd_gui.workspace import Workspace, splitter
from core.labels import State

_NEIGHBOURS_DECODED = (0, 1, 2, -1, 3)
_WAIT_FOR_PICTURE_SECONDS = 0.025
_PAN_PIXELS = 60


class ReviewWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._pictures = Pictures(self, megabytes=400, threads=2)
        self._path: Path | None = None
        self.filters = FilterBar(session)
        self.grid = ThumbnailGrid(session)
        self.viewer = Viewer()
        self.panel = DecisionPanel(session)

        parts = splitter("review", {self.grid: 330, self.viewer: 620, self.panel: 410}, self.viewer)
        layout = QVBoxLayout(self)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.filters)
        layout.addWidget(parts, 1)
        self.setFocusProxy(self.panel)

        self.filters.finished.connect(self.panel.setFocus)
        self.panel.changed.connect(session.abilities_changed)
        self._pictures.arrived.connect(self._show_if_awaited)
        session.current_changed.connect(self._follow_current)

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        session, panel, viewer = self.session, self.panel, self.viewer
        # Plain keys must stay free for typing in the boxes.
        add = partial(commands.add, within=(self.grid, viewer, panel.rows))
        moving = partial(Command, enabled=lambda: session.current is not None, repeats=True)
        deciding = partial(Command, enabled=lambda: panel.can_decide)
        filtering = partial(Command, enabled=lambda: session.is_open)

        def mark(state: State) -> None:
            panel.decide(panel.rows.currentRow(), state)

        add(
            menu,
            [
                deciding("&Confirm and go on", panel.confirm, ["Return", "Enter"]),
                deciding("&Add a concept…", panel.add_box.setFocus, ["A", "/"]),
                None,
                deciding("&Toggle this concept", lambda: panel.toggle(panel.rows.currentRow()), ["Space"]),
                deciding("Mark &present", partial(mark, State.PRESENT), ["P"]),
                deciding("Mark a&bsent", partial(mark, State.ABSENT), ["X"]),
                deciding("Mark &unsure", partial(mark, State.UNSURE), ["U"]),
                deciding("Mark un&decided", partial(mark, State.UNDECIDED), ["Backspace", "Del"]),
            ],
        )
        add(
            menu.addMenu("Toggle a &row"),
            [deciding(f"Toggle row {at + 1}", partial(panel.toggle, at), [key]) for at, key in enumerate(ROW_KEYS)],
        )
        add(
            menu,
            [
                None,
                moving("Next concept", partial(panel.move_row, 1), ["Down"]),
                moving("Previous concept", partial(panel.move_row, -1), ["Up"]),
                moving("&Next image", lambda: session.go_to(session.place + 1), ["Right"]),
                moving("Pre&vious image", lambda: session.go_to(session.place - 1), ["Left"]),
                moving("Next page of images", lambda: session.go_to(session.place + self.grid.page), ["PgDown"]),
                moving("Previous page of images", lambda: session.go_to(session.place - self.grid.page), ["PgUp"]),
                moving("First image", lambda: session.go_to(0), ["Home"]),
                moving("Last image", lambda: session.go_to(len(session.selection)), ["End"]),
            ],
        )
        menu.addSeparator()
        view_menu = menu.addMenu("Vie&w")
        pans = {"Left": (1, 0), "Right": (-1, 0), "Up": (0, 1), "Down": (0, -1)}
        add(
            view_menu,
            [
                moving("Zoom &in", partial(viewer.zoom_by, ZOOM_STEP), ["+", "="]),
                moving("Zoom &out", partial(viewer.zoom_by, 1 / ZOOM_STEP), ["-"]),
                moving("&Fit the image", viewer.fit, ["F"]),
                *(
                    moving(f"Pan {key.lower()}", partial(viewer.pan_by, QPointF(*way) * _PAN_PIXELS), [f"Shift+{key}"])
                    for key, way in pans.items()
                ),
            ],
        )
        commands.add(
            menu,
            [
                filtering("Filter by &concept…", self._type_filter, ["Ctrl+F"]),
                filtering("&Apply the filter again", self._look_again, ["F5"]),
                filtering("C&lear the filter", self.filters.clear, ["Ctrl+Shift+F"]),
            ],
            within=[self],
        )

    def _type_filter(self) -> None:
        self.filters.concept.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _look_again(self) -> None:
        self._pictures.forget_failures()
        self.grid.thumbnails.forget_failures()
        self._path = None
        self.session.change_query()

    def _follow_current(self) -> None:
        session = self.session
        if session.current is None:
            self._path = None
            self._present("No image passes the filter. Change it, or choose Clear.")
            return
        path = session.project.image_path(session.current)
        if path == self._path:
            return
        self._path = None
        places = [session.place + step for step in _NEIGHBOURS_DECODED]
        near = [session.selection[place] for place in places if 0 <= place < len(session.selection)]
        self._pictures.want([session.project.image_path(image) for image in near])
        self._pictures.get(path, _WAIT_FOR_PICTURE_SECONDS)
        self._path = path
        self._show_if_awaited(path)

    def _show_if_awaited(self, path: Path) -> None:
        if path == self._path:
            picture = self._pictures.get(path)
            if isinstance(picture, str):
                picture = f"This image cannot be shown: {picture}.\n{path}\n\n→ goes on, and F5 tries again."
            self._present("Loading…" if picture is None else picture)

    def _present(self, content: QImage | str) -> None:
        self.viewer.present(content)
        self.panel.set_image_visible(isinstance(content, QImage))
