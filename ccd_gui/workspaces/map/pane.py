"""One run's map, with the choice of run. The principal components stand in until UMAP is ready."""

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ccd.analysis.exploring.map_data import Colouring, MapData, MapStyle
from ccd.analysis.exploring.regions import named_regions
from ccd.analysis.exploring.spaces import Source, UmapSettings, coordinates
from ccd.domain.runs import RunRecord
from ccd.storage.cache import CachedRows
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.state.spaces import SpaceLoader, source_of
from ccd_gui.widgets.basic import ShortLabel, row
from ccd_gui.workspaces.map.canvas import MapCanvas
from ccd_gui.workspaces.map.dots import Dots


def _coordinates(project: Project, rows: CachedRows) -> np.ndarray:
    return coordinates(rows)


class MapPane(QWidget):
    """Emits `arrived` when it has new points or data, and waits to be told how to `paint` them."""

    arrived = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._components, self._umap = SpaceLoader(session, "compact"), SpaceLoader(session, "umap")
        self._fact_reader, self._namer = session.background(), session.background()
        self._records: list[RunRecord | None] = []
        self._loaded: tuple[object, ...] = ()
        self._is_new = True
        self.source: Source
        self.settings: UmapSettings | None = None
        self.points: np.ndarray | None = None
        self.data: MapData | None = None
        self.colouring: Colouring | None = None
        self.shown = np.array([], bool)
        self.run = QComboBox()
        self.run.setAccessibleName("Whose features")
        self.run.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.state = ShortLabel("muted")
        self.canvas = MapCanvas(session)
        self.canvas.describe = self._describe
        layout = QVBoxLayout(self)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.run, self.state, None, margins=(8, 6, 8, 6)))
        layout.addWidget(self.canvas, 1)
        self.run.activated.connect(lambda: self.load(self.settings))
        self._components.gave_up.connect(lambda cause: self._clear(f"There is no map. {cause}"))
        self._umap.gave_up.connect(lambda cause: self.state.setText(f"PCA, as there is no UMAP. {cause}"))
        session.closing.connect(self._forget_project)

    def list_runs(self, records: list[RunRecord], preferred: str | None) -> None:
        """A run that the user chose stays chosen, until there is a new one."""
        names = [record.run for record in records] or ["Pretrained features"]
        chosen = self.run.currentText() if self._records == records else preferred
        self._records = [*records] or [None]
        self.run.clear()
        self.run.addItems(names)
        self.run.setCurrentIndex(names.index(chosen) if chosen in names else 0)

    def load(self, settings: UmapSettings | None, afresh: bool = False) -> None:
        record = self._records[self.run.currentIndex()]
        self.source, self.settings = source_of(record), settings
        project = self._session.project
        wanted = self.source.identity, settings, len(project.images), project.images.problems, project.changed_images()

        def read_data(project: Project) -> MapData:
            data = MapData.of(project, project.runs.load(record.run) if record else None)
            assert data.by_concept is not None  # worked out here, off the window's thread
            return data

        self._session.read(self._fact_reader, read_data, self._take_data)
        if afresh or wanted != self._loaded:
            self._clear("Working out the map…")
            self._loaded = wanted
            self._components.load(self.source, self._take_components, _coordinates, settings, afresh)

    def stop(self) -> None:
        if self._components.is_busy or self._umap.is_busy:
            self._clear("")

    def paint(self, map_style: MapStyle, among: np.ndarray, chosen: np.ndarray | None) -> None:
        if self.points is None or self.data is None or not len(self.points) == len(self.data.f1) == len(among):
            return
        shown, data, points = self.data.shown(self.points, map_style) & among, self.data, self.points
        is_new, self._is_new = self._is_new or not np.array_equal(shown, self.shown), False
        self.shown, self.colouring = shown, data.colouring(map_style)
        self.canvas.present(Dots.of(points, shown, self.colouring, chosen), refit=is_new)
        if is_new:
            self.canvas.names = []
            self._name_regions()

    def _name_regions(self) -> None:
        if self.points is not None and (data := self.data) and len(self.shown) == len(self.points) == len(data.f1):
            points, shown = self.points, self.shown

            def show(regions: list) -> None:
                self.canvas.names = [(region, data.titles[region.concept]) for region in regions]
                self.canvas.update()

            self._namer.run(lambda: named_regions(np.where(shown[:, None], points, np.nan), data.cells), show)

    def _forget_project(self) -> None:
        self._records, self.data = [], None
        self._clear("")

    def _clear(self, message: str) -> None:
        for loader in (self._components, self._umap):
            loader.cancel()
        self.points, self.colouring, self._loaded = None, None, ()
        self.state.setText("")
        self.canvas.present(message)

    def _take_data(self, data: MapData) -> None:
        self.data = data
        self._name_regions()
        self.arrived.emit()

    def _take_components(self, points: np.ndarray) -> None:
        self._take_points(points, "PCA, while UMAP is worked out…" if self.settings else "PCA")
        if self.settings:
            self._umap.load(self.source, lambda found: self._take_points(found, "UMAP"), _coordinates, self.settings)

    def _take_points(self, points: np.ndarray, state: str) -> None:
        self.points, self._is_new = points, True
        is_one_spot = (np.nanmax(points, axis=0) - np.nanmin(points, axis=0)).max() < 1e-5
        self.state.setText("All images have the same features, so they lie on one spot." if is_one_spot else state)
        self.arrived.emit()

    def _describe(self, image: int) -> list[str]:
        assert self.data is not None
        concepts = self.data.concepts_of(image)
        kind = [] if self.data.labelled[image] else ["Not labelled" + (", but suggested:" if concepts else "")]
        return [self._session.project.images.ids[image], *kind, *(f"· {name}" for name in concepts)]
