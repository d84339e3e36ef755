"""What is being trained, and what waits."""

from PySide6.QtWidgets import QListWidget, QWidget

from ccd_gui.state.training import Training
from ccd_gui.widgets.basic import button, label, row


class QueueBar(QWidget):
    def __init__(self, training: Training) -> None:
        super().__init__()
        self._training = training
        self.entries = QListWidget()
        self.entries.setAccessibleName("Queue")
        self.entries.setFlow(QListWidget.Flow.LeftToRight)
        self.entries.setSpacing(4)
        self.entries.setFixedHeight(self.fontMetrics().height() + 26)
        self.resume = button("Resume", training.resume)
        remove = button("Remove", lambda: training.remove(self.entries.currentRow()))
        self.setLayout(row(label("Queue", "heading"), self.entries, self.resume, remove, margins=(8, 4, 8, 4)))
        training.changed.connect(self._present)
        self._present()

    def _present(self) -> None:
        queue, at = self._training.queue, self.entries.currentRow()
        self.entries.clear()
        self.entries.addItems([recipe["name"] for recipe in queue])
        if queue and self._training.job:
            self.entries.item(0).setText(f"▶ {queue[0]['name']}")
        self.entries.setCurrentRow(at if 0 <= at < len(queue) else len(queue) - 1)
        self.resume.setVisible(self._training.can_resume)
        self.setHidden(not queue)
