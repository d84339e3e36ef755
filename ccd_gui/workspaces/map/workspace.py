"""Map: one or two runs' features, with one selection between them."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPointF, QTimer
from PySide6.QtWidgets import QMenu

from ccd.analysis.browsing import Query
from ccd.analysis.exploring.regions import Enrichment, over_represented
from ccd.base.text import counted
from ccd.formats.figures import FIGURE_SUFFIXES
from ccd.services.requests.exploring import ExportMap
from ccd_gui.dialogs.files import choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import ShortLabel, button, column, row
from ccd_gui.widgets.table import Column, Table
from ccd_gui.workspaces.base import Workspace, splitter
from ccd_gui.workspaces.map.canvas import ZOOM_STEP
from ccd_gui.workspaces.map.controls import MapControls
from ccd_gui.workspaces.map.pane import MapPane

_SETTLED_AFTER_MS = 500
_PANS = {"Left": (80, 0), "Right": (-80, 0), "Up": (0, 80), "Down": (0, -80)}


class MapWorkspace(Workspace):
    """`chosen` is the mask of the lassoed images, or None."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.chosen: np.ndarray | None = None
        self.enrichments: list[Enrichment] = []
        self.panes = [MapPane(session), MapPane(session)]
        self.controls = MapControls(session)
        self.lasso_button = button("Lasso", self._set_tool)
        self.beside_button = button("Two runs", self._show_second)
        self.lasso_button.setToolTip("Shift+drag draws one at any time, and Ctrl adds to the selection")
        self.review_button = button("Review", self.review_chosen, "primary")
        self.filter_button = button("Filtered as in Review. Show all", self._clear_filter, "link")
        self.chosen_label = ShortLabel("heading")
        columns = [
            Column("Over-represented", lambda at: session.project.concepts[self.enrichments[at].concept].title),
            *(self._share_column(heading, name) for heading, name in (("Here", "inside"), ("Rest", "outside"))),
        ]
        self.table = Table("Concepts that set the selection apart", columns)
        self.table.empty_text = "Draw a lasso (Shift+drag) to see what sets those images apart."
        for each in (self.lasso_button, self.beside_button):
            each.setCheckable(True)

        tools, verdict = (
            row(self.lasso_button, self.beside_button, None),
            row(self.chosen_label, None, self.review_button),
        )
        side = column(tools, self.filter_button, self.controls, verdict, self.table, margin=8)
        maps = column(both := row(*self.panes))
        both.setSpacing(2)
        for at in range(2):
            both.setStretch(at, 1)
        self.setLayout(row(splitter("map", {maps: 1040, side: 320}, maps)))
        self.setFocusProxy(self.panes[0].canvas)
        self.panes[1].hide()

        settled = QTimer(self, singleShot=True, interval=_SETTLED_AFTER_MS)  # not a layout for each click on an arrow
        settled.timeout.connect(self.outdate)
        self.controls.layout_changed.connect(settled.start)
        self.controls.look_changed.connect(self._paint)
        self.table.opened.connect(lambda at: self.controls.set_concept(0, self.enrichments[at].concept))
        for pane in self.panes:
            pane.arrived.connect(self._paint)
            pane.canvas.lassoed.connect(self.choose)
            pane.canvas.opened.connect(self._review_one)
        session.closing.connect(lambda: setattr(self, "chosen", None))
        for signal in (session.opened, session.run_changed, session.editor.edited, session.editor.thresholds_changed):
            signal.connect(self.outdate)
        session.selection.changed.connect(self.outdate)

    def _share_column(self, heading: str, name: str) -> Column:
        def share(at: int) -> float:
            return float(getattr(self.enrichments[at], name))

        return Column(heading, lambda at: f"{share(at):.0%}", lambda keys: list(map(share, keys)), "100%")

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        first = self.panes[0]
        drawn = partial(Command, enabled=lambda: first.canvas.dots is not None)
        with_choice = partial(Command, enabled=lambda: self.chosen is not None)
        in_project = partial(Command, enabled=lambda: self.session.is_open)

        def move_view(method: str, *arguments: object) -> None:
            getattr(self.panes[self.panes[1].canvas.hasFocus()].canvas, method)(*arguments)

        commands.add(
            menu,
            [
                drawn("Zoom &in", partial(move_view, "zoom_by", ZOOM_STEP), ["+", "="], repeats=True),
                drawn("Zoom &out", partial(move_view, "zoom_by", 1 / ZOOM_STEP), ["-"], repeats=True),
                drawn("&Fit the map", partial(move_view, "fit"), ["F"]),
                *(
                    drawn(f"Pan {k.lower()}", partial(move_view, "pan_by", QPointF(*w)), [k], repeats=True)
                    for k, w in _PANS.items()
                ),
                None,
                drawn("Drag a &lasso, or pan", self.lasso_button.click, ["L"]),
                drawn("Select &all in view", lambda: self.choose(first.canvas.seen.images, False), ["Ctrl+A"]),
                with_choice("Select &nothing", lambda: self.choose(np.array([], int), False), ["Esc"]),
                with_choice("&Review the selection", self.review_chosen, ["Return"]),
            ],
            within=[pane.canvas for pane in self.panes],
        )
        commands.add(
            menu,
            [
                None,
                in_project("&Two runs side by side", self.beside_button.click),
                drawn("Lay the map out afres&h", lambda: first.load(self.controls.umap, afresh=True)),
                drawn("&Export the figure or coordinates…", self._export),
            ],
        )

    def catch_up(self) -> None:
        records, current = self.session.project.runs.records(), self.session.project.runs.current
        other = next((record.run for record in reversed(records) if record.run != current), current)
        for pane, preferred in zip(self._open_panes, (current, other), strict=False):
            pane.list_runs(records, preferred)
            pane.load(self.controls.umap)
        self._paint()

    def choose(self, images: np.ndarray, adds: bool) -> None:
        chosen = (
            self.chosen.copy()
            if adds and self.chosen is not None
            else np.zeros(len(self.session.editor.statuses), bool)
        )
        chosen[images] = True
        self.chosen = chosen
        self._paint()

    def review_chosen(self) -> None:
        if self.chosen is not None:
            self.session.selection.review_images("From the map", np.flatnonzero(self.chosen), keep_filter=True)

    @property
    def _open_panes(self) -> list[MapPane]:
        return self.panes[: 1 + self.beside_button.isChecked()]

    def _paint(self) -> None:
        if not self.session.is_open:
            return
        map_style, among, first = self.controls.map_style, self.session.selection.filtered, self.panes[0]
        if self.chosen is not None and len(self.chosen) == len(among):
            # What has gone out of sight is no longer selected.
            panes = [(p.data, p.points) for p in self._open_panes if p.data and p.points is not None]
            self.chosen = (
                self.chosen & among & np.any([data.shown(points, map_style) for data, points in panes], axis=0)
            )
        if self.chosen is not None and not (len(self.chosen) == len(among) and self.chosen.any()):
            self.chosen = None
        for pane in self._open_panes:
            pane.paint(map_style, among, self.chosen)
        self.controls.show_legend(first.colouring, first.shown)
        self.table.show_keys([])
        if first.data and first.colouring and self.chosen is not None:
            self.enrichments = over_represented(first.data.by_concept, self.chosen, first.shown)
            self.table.show_keys(range(len(self.enrichments)))
        self.chosen_label.setText("" if self.chosen is None else f"{counted(int(self.chosen.sum()), 'image')} selected")
        self.review_button.setEnabled(self.chosen is not None)
        self.filter_button.setVisible(not among.all())
        self.session.abilities_changed.emit()

    def _set_tool(self) -> None:
        for pane in self.panes:
            pane.canvas.always_lasso = self.lasso_button.isChecked()

    def _show_second(self) -> None:
        self.panes[1].setVisible(self.beside_button.isChecked())
        self.panes[1].stop()
        self.outdate()

    def _clear_filter(self) -> None:
        self.session.selection.change_query(**vars(Query()))

    def _review_one(self, image: int) -> None:
        is_chosen = self.chosen is not None and self.chosen[image]
        images = np.flatnonzero(self.chosen) if self.chosen is not None and is_chosen else [image]
        self.session.selection.review_images("From the map", images, image, keep_filter=True)

    def _export(self) -> None:
        pane, session = self.panes[0], self.session
        if target := choose_target(self, "Export the map: .csv for its coordinates", "map.png", FIGURE_SUFFIXES):
            map_style, among = self.controls.map_style, session.selection.filtered
            request = ExportMap(target, pane.source, pane.settings, map_style, session.identify, among)
            session.write_in_worker("Exporting the map", request, target)
