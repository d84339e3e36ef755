"""How a network's training goes, or went: its loss, its validation F1 and its reconstructions."""

import base64
from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QLabel, QSizePolicy, QVBoxLayout, QWidget

from ccd.base.progress import Epoch, Picture
from ccd.domain.charts import BLUE, GREEN, ORANGE, Chart, Series
from ccd_gui.widgets.basic import ShortLabel, column, label, row
from ccd_gui.widgets.chart_view import ChartView


class Monitor(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.title = ShortLabel("muted")
        self.loss, self.f1 = ChartView(), ChartView()
        self.picture = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self.picture.setToolTip("Images above, and the auto-encoder's reconstructions below")
        self.picture.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._note = label(role="muted", wrap=True)
        self._note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(8, 8, 8, 0)
        layout.addWidget(self.title)
        self._charts = column(row(self.loss, self.f1))
        layout.addWidget(self._charts, 1)
        layout.addWidget(self._note, 1)
        layout.addWidget(self.picture)
        self.present("", [], "Loss and validation F1 appear here while a network trains.")

    def present(self, title: str, history: Sequence[Epoch | Picture], when_empty: str) -> None:
        epochs = [event for event in history if isinstance(event, Epoch)]
        pictures = [event for event in history if isinstance(event, Picture)]
        # Networks in one detector have losses that cannot share an axis, so the last is shown.
        latest = (
            [epoch for epoch in epochs if epoch.network == epochs[-1].network][-epochs[-1].number :] if epochs else []
        )
        judged = [epoch for epoch in latest if epoch.f1 is not None]
        if latest:
            title += f": epoch {latest[-1].number} of {latest[-1].planned} of the {latest[-1].network}"
            span = 1, max(latest[-1].planned, 2)
            x, y = np.array([(each.number, each.loss) for each in latest]).T
            self.loss.present(Chart(f"Loss {y[-1]:.4g}", "Epoch", "", [Series("Loss", x, y, ORANGE)], span))
        if judged:
            x, y = np.array([(each.number, each.f1) for each in judged]).T
            best = Series("Best", x[[y.argmax()]], y[[y.argmax()]], GREEN, "points")
            self.f1.present(Chart("F1 for picking the epoch", "Epoch", "", [Series("F1", x, y, BLUE), best], span))
        if pictures:
            pixmap = QPixmap()
            pixmap.loadFromData(base64.b64decode(pictures[-1].png))
            self.picture.setPixmap(pixmap.scaledToHeight(112, Qt.TransformationMode.SmoothTransformation))
        self.title.setText(title)
        self._note.setText(when_empty)
        for widget, shown in (
            (self._charts, latest),
            (self.f1, judged),
            (self.picture, pictures),
            (self._note, not latest),
        ):
            widget.setVisible(bool(shown))
