"""Assembly only: the parts of the window."""

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QStackedWidget, QVBoxLayout, QWidget

from ccd.base.text import counted
from ccd.presentation.thresholds import thresholds_phrase
from ccd_gui.shell.backups import BackupManager
from ccd_gui.shell.menus import add_menus
from ccd_gui.shell.opening import Opening
from ccd_gui.shell.status import StatusBar
from ccd_gui.shell.welcome import Welcome
from ccd_gui.shell.workspace_tabs import WorkspaceTabs
from ccd_gui.state.session import Session
from ccd_gui.tasks.background import BackgroundTask
from ccd_gui.tasks.failures import show_failure
from ccd_gui.widgets.actions import Commands
from ccd_gui.widgets.banner import Banner
from ccd_gui.widgets.basic import ShortLabel, ask, button, row
from ccd_gui.widgets.job_strip import JobStrip
from ccd_gui.widgets.pictures import Pictures


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("CCD")
        session = self.session = Session(self)
        self.opening = Opening(self, session)
        self.backups = BackupManager(self, session)
        self.banner, self.hints = Banner(), Banner()
        self.status = StatusBar(session)
        self.commands = Commands(self)
        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(self.opening))
        self.tabs = WorkspaceTabs(session, self.commands, self._pages)

        self.run_summary = ShortLabel("muted")
        self.train_button = button("Train detector", session.training.start_usual, "primary")
        self.train_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._header = QFrame()
        self._header.setObjectName("header")
        self._header.hide()
        self._header.setLayout(row(self.tabs, None, self.run_summary, self.train_button, margins=(0, 0, 8, 0)))
        self.setCentralWidget(central := QWidget())
        layout = QVBoxLayout(central)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._header, self._pages, self.hints, self.banner, JobStrip(session.jobs)):
            layout.addWidget(widget, stretch=widget is self._pages)
        self.setStatusBar(self.status)
        add_menus(self)
        self.tabs.workspace("Review")

        session.closing.connect(self.banner.hide)
        session.closing.connect(self.hints.hide)
        session.advised.connect(self.hints.advise)
        session.told.connect(self.banner.tell)
        session.warned.connect(self.banner.warn)
        session.opened.connect(self._show_project)
        session.closing.connect(self._show_welcome)
        for signal in (session.opened, session.run_changed, session.editor.edited, session.told, session.jobs.changed):
            signal.connect(self._refresh)
        session.editor.sheets_changed.connect(self._refresh)
        session.jobs.started.connect(lambda job: job.surprised.connect(lambda text: show_failure(self, text)))
        session.training.changed.connect(self._refresh)
        session.abilities_changed.connect(self._refresh)
        self._refresh()
        self.resize(1340, 720)
        if geometry := QSettings().value("geometry"):
            self.restoreGeometry(geometry)

    def _show_welcome(self) -> None:
        self._header.hide()
        self._pages.setCurrentIndex(0)

    def _show_project(self) -> None:
        self.setWindowTitle(f"{self.session.project.folder.name} – CCD")
        self._header.show()
        self.tabs.show_workspace("Review")

    def _refresh(self) -> None:
        self.commands.refresh()
        session, run = self.session, self.session.shown_run
        self.tabs.bar_others(session.reader.is_blind)
        self.train_button.setEnabled(session.training.is_idle and not session.reader.is_blind)
        if session.reader.is_blind:
            self.run_summary.setText("Blind reading: suggestions and others' decisions are hidden")
        elif run and run is session.live_run:
            self.run_summary.setText(f"Learning from review: {counted(run.record.training_images, 'image')} so far")
        else:
            self.run_summary.setText(
                f"Run {run.record.run} · {thresholds_phrase(run.thresholds)}" if run else "No detector yet"
            )

    def closeEvent(self, event: QCloseEvent) -> None:
        running = self.session.jobs.running
        question = "is still under way. Your decisions are saved, and encoded images will not be encoded again."
        if running and not ask(self, f"{running[0].title} {question}", "Stop and quit", "Keep working"):
            event.ignore()
            return
        QSettings().setValue("geometry", self.saveGeometry())
        self.hide()
        self.session.close_project()
        self.session.jobs.cancel_all()
        for thread in self.findChildren(BackgroundTask):
            thread.stop()
        for pictures in self.findChildren(Pictures):
            pictures.stop()
