"""Review: thumbnails, the image and its concepts, all within reach of the keyboard."""

from functools import partial

from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QMenu, QSizePolicy, QStackedLayout

from ccd.domain.labels import State
from ccd.imaging.scan import CT_PRESETS
from ccd_gui.dialogs.readers import show_history
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import column
from ccd_gui.widgets.pictures import Pictures
from ccd_gui.workspaces.base import Workspace, splitter
from ccd_gui.workspaces.review.by_concept import ConceptPage
from ccd_gui.workspaces.review.concept_rows import ROW_KEYS
from ccd_gui.workspaces.review.evidence import EvidenceOutline, OcclusionMap
from ccd_gui.workspaces.review.filter_bar import FilterBar
from ccd_gui.workspaces.review.grid import ThumbnailGrid
from ccd_gui.workspaces.review.learning import LiveLearning
from ccd_gui.workspaces.review.marking import Marking
from ccd_gui.workspaces.review.panel import DecisionPanel
from ccd_gui.workspaces.review.showing import Showing
from ccd_gui.workspaces.review.similar import SimilarStrip
from ccd_gui.workspaces.review.viewer import ZOOM_STEP, Viewer

_PAN_PIXELS = 60


class ReviewWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.filters = FilterBar(session)
        self.grid = ThumbnailGrid(session)
        self.viewer = Viewer()
        self.panel = DecisionPanel(session)
        self.showing = Showing(session, self.viewer)
        self.similar = SimilarStrip(session, self.panel)
        self.marking = Marking(session, self.panel, self.viewer)
        self.evidence = EvidenceOutline(session, self.panel, self.viewer)
        self.heat_map = OcclusionMap(session, self.panel, self.viewer)
        self.learning = LiveLearning(session)
        self.by_concept = ConceptPage(session)
        self._files: object = None

        middle = column(self.viewer, self.similar, spacing=0)
        parts = splitter("review", {self.grid: 330, middle: 620, self.panel: 410}, middle)
        for widget in (self.viewer, parts):
            widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self._pages = QStackedLayout(self)
        self._pages.addWidget(column(self.filters, parts, spacing=0))
        self._pages.addWidget(self.by_concept)
        self.setFocusProxy(self.panel)

        self.filters.finished.connect(self.panel.setFocus)
        self.panel.changed.connect(session.abilities_changed)
        self.panel.rows.currentRowChanged.connect(session.abilities_changed)
        self.showing.visibility_changed.connect(self.panel.set_image_visible)
        self.by_concept.left.connect(self._show_single_images)
        session.opened.connect(self._show_single_images)
        session.run_changed.connect(self._follow_files)
        session.opened.connect(self._follow_files)
        session.editor.sheets_changed.connect(lambda: self._show_single_images() if session.reader.is_blind else None)
        session.selection.images_picked.connect(self._show_single_images)

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        session, panel, viewer = self.session, self.panel, self.viewer
        # Plain keys must stay free for typing in the boxes.
        add = partial(commands.add, within=(self.grid, viewer, panel.rows))
        moving = partial(Command, enabled=lambda: session.selection.current is not None, repeats=True)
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
            menu.addMenu("&Marks"),
            [
                deciding("Draw &marks", panel.mark_button.click, ["M"], checked=lambda: self.marking.is_on),
                Command("Accept the &evidence as a mark", self._accept_place, ["E"], lambda: bool(self.evidence.place)),
                Command(
                    "Remove the last mar&k",
                    self.marking.remove_last,
                    ["Shift+M"],
                    lambda: bool(self.marking.picked_marks),
                ),
            ],
        )
        add(
            menu.addMenu("Toggle a &row"),
            [deciding(f"Toggle row {at + 1}", partial(panel.toggle, at), [key]) for at, key in enumerate(ROW_KEYS)],
        )
        add(
            menu.addMenu("Mo&ve"),
            [
                moving("Next concept", partial(panel.move_row, 1), ["Down"]),
                moving("Previous concept", partial(panel.move_row, -1), ["Up"]),
                moving("&Next image", lambda: session.selection.go_to(session.selection.place + 1), ["Right"]),
                moving("Pre&vious image", lambda: session.selection.go_to(session.selection.place - 1), ["Left"]),
                moving(
                    "Next page of images",
                    lambda: session.selection.go_to(session.selection.place + self.grid.page),
                    ["PgDown"],
                ),
                moving(
                    "Previous page of images",
                    lambda: session.selection.go_to(session.selection.place - self.grid.page),
                    ["PgUp"],
                ),
                moving("First image", lambda: session.selection.go_to(0), ["Home"]),
                moving("Last image", lambda: session.selection.go_to(len(session.selection.images)), ["End"]),
            ],
        )
        menu.addSeparator()
        self._add_view_commands(commands, menu.addMenu("Vie&w"))
        sighted = partial(Command, enabled=lambda: session.is_open and not session.reader.is_blind)
        add(
            menu,
            [
                sighted("&Similar cases", self.similar.toggle, ["S"], checked=lambda: self.similar.is_wanted),
                Command(
                    "Evidence or &heat map",
                    self._toggle_evidence,
                    ["H"],
                    lambda: self.evidence.is_possible or self.heat_map.is_possible,
                ),
                moving(
                    "Histor&y of this image",
                    lambda: show_history(self, session, session.selection.current or 0),
                    ["Y"],
                    repeats=False,
                ),
                sighted("&Learn from review", self.learning.toggle, checked=lambda: self.learning.is_on),
                None,
                Command("Review by c&oncept", self._review_by_concept, ["C"], lambda: session.shown_run is not None),
            ],
        )
        self.by_concept.add_commands(commands, menu.addMenu("On a page of t&iles"))
        commands.add(
            menu,
            [
                None,
                sighted("&Filter by concept…", self._type_filter, ["Ctrl+F"]),
                filtering("Look a&gain", self._look_again, ["Ctrl+R"]),
                filtering("Cl&ear the filter", self.filters.clear, ["Ctrl+Shift+F"]),
            ],
            within=[self],
        )
        commands.rebound.connect(partial(self._show_keys, commands))
        self._show_keys(commands)

    def _show_keys(self, commands: Commands) -> None:
        self.panel.show_keys(commands.key_of)
        self.evidence.accept_key = commands.key_of("Accept the evidence as a mark")

    def _toggle_evidence(self) -> None:
        (self.evidence if self.evidence.is_possible else self.heat_map).toggle()

    def _accept_place(self) -> None:
        if place := self.evidence.place:
            self.marking.add(place)

    def _add_view_commands(self, commands: Commands, menu: QMenu) -> None:
        viewer = self.viewer
        looking = partial(Command, enabled=lambda: viewer.scan is not None)
        of_ct = partial(Command, enabled=lambda: bool(viewer.scan and viewer.scan.is_ct))
        of_frames = partial(Command, enabled=lambda: bool(viewer.scan and viewer.scan.frames > 1), repeats=True)
        pans = {"Left": (1, 0), "Right": (-1, 0), "Up": (0, 1), "Down": (0, -1)}
        commands.add(
            menu,
            [
                looking("Zoom &in", partial(viewer.zoom_by, ZOOM_STEP), ["+", "="], repeats=True),
                looking("Zoom &out", partial(viewer.zoom_by, 1 / ZOOM_STEP), ["-"], repeats=True),
                looking("&Fit the image", viewer.fit, ["F"]),
                looking("In&vert", viewer.invert, ["I"]),
                looking("&Reset the view", viewer.reset, ["R"]),
                *(
                    looking(
                        f"Pan {key.lower()}",
                        partial(viewer.pan_by, QPointF(*way) * _PAN_PIXELS),
                        [f"Shift+{key}"],
                        repeats=True,
                    )
                    for key, way in pans.items()
                ),
                of_frames("&Next frame", partial(self.showing.step_frame, 1), ["."]),
                of_frames("&Previous frame", partial(self.showing.step_frame, -1), [","]),
                None,
                *(
                    of_ct(f"{name} window", partial(viewer.set_window, window), [f"F{number}"])
                    for number, (name, window) in enumerate(CT_PRESETS.items(), 2)
                ),
            ],
            within=(self.grid, viewer, self.panel.rows),
        )

    def _review_by_concept(self) -> None:
        self.session.workspace_wanted.emit("Review")
        self._pages.setCurrentWidget(self.by_concept)
        self.setFocusProxy(self.by_concept.tiles)
        self.by_concept.start(
            self.panel.concept if self.session.selection.query.concept is None else self.session.selection.query.concept
        )
        self.panel.set_image_visible(False)

    def _show_single_images(self) -> None:
        self._pages.setCurrentIndex(0)
        self.setFocusProxy(self.panel)
        self.panel.set_image_visible(self.viewer.scan is not None)
        self.setFocus()

    def _type_filter(self) -> None:
        self._show_single_images()
        self.filters.concept.setFocus(Qt.FocusReason.ShortcutFocusReason)

    def _follow_files(self) -> None:
        project = self.session.project
        files, earlier = (project.source, project.changed_images(), project.images.problems), self._files
        self._files = files
        if earlier not in (None, files):
            self._forget_pictures()

    def _forget_pictures(self) -> None:
        for pictures in self.window().findChildren(Pictures):
            pictures.forget()
        self.showing.look_again()

    def _look_again(self) -> None:
        """Reads the pictures again, and applies the filter again."""
        self._forget_pictures()
        self.session.selection.change_query()
