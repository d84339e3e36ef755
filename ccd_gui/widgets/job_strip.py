"""Progress, time left and Cancel for running jobs."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QVBoxLayout, QWidget

from ccd.base.progress import Step
from ccd.base.text import duration
from ccd_gui.tasks.jobs import Job, Jobs
from ccd_gui.widgets.basic import ShortLabel, button, label, row


class JobRow(QWidget):
    def __init__(self, job: Job, can_cancel: bool = True) -> None:
        super().__init__()
        self.stage = ShortLabel("muted")
        self.bar = QProgressBar(textVisible=False, maximum=0)
        self.bar.setFixedWidth(220)
        self.time_left = label(role="muted")
        self.cancel = button("Cancel", job.cancel)
        self.stop = button("Stop and keep the best epoch", job.stop_at_best_epoch)
        for widget in (self.stop, self.cancel):
            widget.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        items = label(job.title, "heading"), self.stage, None, self.time_left, self.bar, self.stop, self.cancel
        self.setLayout(row(*items, margins=(10, 3, 10, 3)))
        self.cancel.setVisible(can_cancel)
        self.stop.hide()
        job.stepped.connect(self._show)
        job.ended.connect(self.deleteLater)

    def _show(self, step: Step) -> None:
        self.stage.setText(f"{step.stage}: {step.done / step.total:.0%}" if step.total else f"{step.stage}…")
        self.stop.setVisible(step.can_stop)
        self.bar.setMaximum(1000 if step.total else 0)
        self.bar.setValue(1000 * step.done // (step.total or 1) if step.total else 0)
        self.time_left.setText(f"{duration(step.seconds_left)} left" if step.seconds_left else "")


class JobStrip(QFrame):
    def __init__(self, jobs: Jobs) -> None:
        super().__init__()
        self.setObjectName("jobs")
        self.hide()
        rows = QVBoxLayout(self)
        rows.setSpacing(0)
        rows.setContentsMargins(0, 0, 0, 0)
        jobs.started.connect(lambda job: rows.addWidget(JobRow(job)))
        jobs.changed.connect(lambda: self.setVisible(bool(jobs.running)))
