"""A chart on screen, with a marker that moves without the curves being drawn again."""

import html
from typing import Any

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QPointF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QResizeEvent
from PySide6.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from ccd.domain.charts import Chart, Series
from ccd_gui.widgets.basic import ShortLabel, row
from ccd_gui.widgets.theme import COLOURS

_PEN_STYLES = {"dashed": Qt.PenStyle.DashLine, "dotted": Qt.PenStyle.DotLine, "points": Qt.PenStyle.NoPen}
_SAMPLES = {"dashed": "╍╍", "dotted": "┅┅", "points": "●"}
_MOST_POINTS = 250


def _thinned(values: np.ndarray) -> np.ndarray:
    """Drawing takes time for each point, and a small plot cannot show more than these."""
    return values[np.linspace(0, len(values) - 1, min(len(values), _MOST_POINTS)).round().astype(int)]


class ChartView(QWidget):
    def __init__(self, draggable: bool = False) -> None:
        super().__init__()
        self.chart: Chart | None = None
        self.title = ShortLabel("heading")
        self._legend = QLabel(textFormat=Qt.TextFormat.RichText)
        self._legend.setMinimumWidth(1)
        self.plot = Plot(draggable)
        self.setSizePolicy(
            QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Expanding
        )  # equal shares, whatever the legend
        layout = QVBoxLayout(self)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(row(self.title, None, self._legend, margins=(8, 2, 8, 0)))
        layout.addWidget(self.plot, 1)

    def present(self, chart: Chart) -> None:
        self.chart = chart
        self.title.setText(chart.title)
        self.plot.setAccessibleName(chart.title)
        entries = [
            f'<span style="color: {each.colour}">{_SAMPLES.get(each.style, "━━")}</span> {html.escape(each.name)}'
            for each in chart.series
        ]
        self._legend.setText("&nbsp; ".join(entries) if len(entries) > 1 else "")
        self.plot.draw(chart)


class Plot(pg.PlotWidget):
    """While the mouse is down on a `draggable` plot, it emits `dragged` with x, and then `released`."""

    dragged = Signal(float)
    released = Signal()
    _picture: QPixmap | None = None

    def __init__(self, draggable: bool) -> None:
        super().__init__(background=COLOURS.window, enableMenu=False)
        self.marker: tuple[float, float | None] | None = None
        self._draggable = draggable
        self._drawn: list[tuple[Any, Any]] = []
        self._labels = ("", "", False)
        self.setMinimumSize(140, 100)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setInteractive(False)
        self.setMouseTracking(False)
        self.viewport().setCursor(Qt.CursorShape.SplitHCursor if draggable else Qt.CursorShape.ArrowCursor)
        self.plotItem.hideButtons()
        self.plotItem.setContentsMargins(0, 6, 16, 0)
        for side in ("left", "bottom"):
            axis = self.plotItem.getAxis(side)
            axis.setPen(COLOURS.faint)
            axis.setTextPen(COLOURS.muted)
            axis.setStyle(maxTickLevel=1, tickLength=-3, hideOverlappingLabels=False)
            axis.enableAutoSIPrefix(False)
        self.plotItem.getAxis("left").setWidth(58)
        self.plotItem.getAxis("left").logTickStrings = lambda values, *_: [
            f"{10**value:,.0f}" if value >= 0 and round(10 ** (value % 1)) in (1, 3) else "" for value in values
        ]

    def draw(self, chart: Chart) -> None:
        item, view = self.plotItem, self.plotItem.vb
        if (labels := (chart.x_label, chart.y_label, chart.log_y)) != self._labels:
            self._labels = labels
            item.setLabel("bottom", html.escape(chart.x_label))
            item.setLabel("left", html.escape(chart.y_label))
            item.getAxis("left").setLogMode(chart.log_y)
        for drawn in self._drawn:
            for part in filter(None, drawn):
                view.removeItem(part)
        points = [np.array(series.outline(), float).reshape(2, -1) for series in chart.series]
        for values in points if chart.log_y else ():
            values[1] = np.log10(np.maximum(values[1], 0.5))
        self._drawn = [self._add(series, *values) for series, values in zip(chart.series, points, strict=True)]
        every = np.hstack([np.empty((2, 0)), *points])
        spans = [(np.nanmin(axis), np.nanmax(axis)) if np.isfinite(axis).any() else (0, 1) for axis in every]
        view.setRange(xRange=chart.x_range or spans[0], yRange=chart.y_range or spans[1], padding=0.02)
        self._picture = None
        self.set_marker(chart.marker)

    def _add(self, series: Series, x: np.ndarray, y: np.ndarray) -> tuple[Any, Any]:
        band = None
        if series.band:
            low, high = (_thinned(np.nan_to_num(edge)) for edge in series.band)
            shade = QColor(series.colour)
            shade.setAlpha(55)
            path = pg.arrayToQPath(np.r_[_thinned(x), _thinned(x)[::-1]], np.r_[low, high[::-1]])
            band = pg.QtWidgets.QGraphicsPathItem(path)
            band.setPen(Qt.PenStyle.NoPen)
            band.setBrush(shade)
            self.plotItem.vb.addItem(band, ignoreBounds=True)
        if series.style == "points" or len(x) == 1:
            line = pg.ScatterPlotItem(x, y, brush=series.colour, pen=None, size=9)
        else:
            pen = pg.mkPen(series.colour, width=1.8, style=_PEN_STYLES.get(series.style, Qt.PenStyle.SolidLine))
            line = pg.PlotCurveItem(_thinned(x), _thinned(y), pen=pen, antialias=True, connect="finite")
        self.plotItem.vb.addItem(line, ignoreBounds=True)
        return band, line

    def set_marker(self, marker: tuple[float, float | None] | None) -> None:
        self.marker = marker
        self.viewport().update()

    def pixel_of(self, x: float, y: float = 0) -> QPointF:
        return self.plotItem.vb.mapViewToScene(QPointF(x, y))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        self._picture = None
        super().resizeEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture is None:
            self.plotItem.layout.activate()
            self._picture = QPixmap(self.viewport().size() * self.devicePixelRatioF())
            self._picture.setDevicePixelRatio(self.devicePixelRatioF())
            with QPainter(self._picture) as painter:
                painter.setFont(self.font())
                self.render(painter, self.viewport().rect().toRectF(), self.viewport().rect())
        with QPainter(self.viewport()) as painter:
            painter.drawPixmap(0, 0, self._picture)
            if self.marker:
                self._paint_marker(painter, *self.marker)

    def _paint_marker(self, painter: QPainter, x: float, y: float | None) -> None:
        area, point = self.plotItem.vb.sceneBoundingRect(), self.pixel_of(x, y or 0)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QPen(QColor(COLOURS.text), 1.5))
        painter.setBrush(QColor(COLOURS.window))
        if y is None:
            painter.drawLine(QPointF(point.x(), area.top()), QPointF(point.x(), area.bottom()))
            point.setY(area.top())
        painter.drawEllipse(point, 4.5, 4.5)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._draggable and event.buttons() & Qt.MouseButton.LeftButton:
            self.dragged.emit(self.plotItem.vb.mapSceneToView(event.position()).x())

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._draggable:
            self.released.emit()
