"""Assembly only: the parts of the window, and its menus."""

from functools import partial

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QFrame, QMainWindow, QMenu, QStackedWidget, QVBoxLayout, QWidget

from ccd_gui.actions import Command, Commands
from ccd_gui.background import Latest
from ccd_gui.banner import Banner
from ccd_gui.dialogs.reports import show_shortcuts, show_text
from ccd_gui.exporting import Exporting
from ccd_gui.failures import log_path
from ccd_gui.job_strip import JobStrip
from ccd_gui.opening import Opening, recent_projects
from ccd_gui.pictures import Pictures
from ccd_gui.session import Session
from ccd_gui.status import StatusBar
from ccd_gui.training import weights_folder
from ccd_gui.welcome import Welcome
from ccd_gui.widgets import ShortLabel, ask, button, row
from ccd_gui.workspace_tabs import WorkspaceTabs
from core.overview import describe


class MainWindow(QMainWindow):
    def __init__(self) -> None:
        super().__init__()
        self.setWindowTitle("CCD")
        session = self.session = Session(self)
        self.opening = Opening(self, session)
        self.exporting = Exporting(self, session)
        self.banner = Banner()
        self.status = StatusBar(session)
        self.commands = Commands(self)
        self._pages = QStackedWidget()
        self._pages.addWidget(Welcome(self.opening))
        self.tabs = WorkspaceTabs(session, self.commands, self._pages)

        self.run_summary = ShortLabel("muted")
        self.train_button = button("Train detector", session.training.start_default, "primary")
        self.train_button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._header = QFrame()
        self._header.setObjectName("header")
        self._header.hide()
        self._header.setLayout(row(self.tabs, None, self.run_summary, self.train_button, margins=(0, 0, 8, 0)))
        self.setCentralWidget(central := QWidget())
        layout = QVBoxLayout(central)
        layout.setSpacing(0)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self._header, self._pages, self.banner, JobStrip(session.jobs)):
            layout.addWidget(widget, stretch=widget is self._pages)
        self.setStatusBar(self.status)
        self._add_menus()
        self.tabs.workspace("Review")

        session.told.connect(self.banner.tell)
        session.warned.connect(self.banner.warn)
        session.opened.connect(self._show_project)
        for signal in (session.opened, session.run_changed, session.edited, session.told, session.jobs.changed):
            signal.connect(self._refresh)
        session.thresholds_changed.connect(self._refresh)
        session.training.changed.connect(self._refresh)
        session.abilities_changed.connect(self.commands.refresh)
        self._refresh()
        self.resize(1340, 720)
        if geometry := QSettings().value("geometry"):
            self.restoreGeometry(geometry)

    def _add_menus(self) -> None:
        session, add = self.session, self.commands.add
        file, edit = (self.menuBar().addMenu(title) for title in ("&File", "&Edit"))
        self.tabs.add_menus(self.menuBar())
        help_menu = self.menuBar().addMenu("&Help")
        opening, exporting, training = self.opening, self.exporting, session.training
        in_project = partial(Command, enabled=lambda: session.is_open)
        reviewed = partial(Command, enabled=lambda: session.is_open and bool(session.statuses.any()))
        add(
            file,
            [
                Command("&Open a folder or project…", opening.choose_folder, ["Ctrl+O"]),
                Command("&New project from a folder…", opening.choose_folder_for_new_project, ["Ctrl+N"]),
            ],
        )
        recent = file.addMenu("Open &recent")
        recent.aboutToShow.connect(lambda: self._list_recent(recent))
        add(
            file,
            [
                Command("Open the de&mo", opening.open_demo),
                in_project("Project &details", self._show_details, ["Ctrl+I"]),
                None,
                Command("&Export submission…", exporting.submission, ["Ctrl+E"], lambda: session.run is not None),
                reviewed("Export reviewed labels as &CSV…", partial(exporting.reviewed_labels, "csv")),
                reviewed("Export reviewed labels as &JSON Lines…", partial(exporting.reviewed_labels, "jsonl")),
                None,
                Command("&Quit", self.close, ["Ctrl+Q"]),
            ],
        )
        add(
            edit,
            [
                Command("&Undo", session.undo, ["Ctrl+Z"], lambda: session.is_open and session.history.can_undo),
                Command(
                    "&Redo",
                    session.redo,
                    ["Ctrl+Shift+Z", "Ctrl+Y"],
                    lambda: session.is_open and session.history.can_redo,
                ),
                None,
                Command("Reader's &name…", self.status.ask_reader_name),
            ],
        )
        add(
            self.tabs.menus["Detectors"],
            [
                Command("&Train the default detector", training.start_default, ["Ctrl+T"], lambda: training.is_idle),
                Command("&Resume training", training.resume, (), lambda: training.can_resume),
                None,
                Command("Use weights from a &folder…", lambda: training.choose_weights(self)),
                Command("Use weights from &Hugging Face", training.use_hub_weights, (), lambda: bool(weights_folder())),
                Command("Check for a G&PU", training.find_device),
                None,
            ],
        )
        add(
            help_menu,
            [
                Command("&Keys", self._show_keys, ["F1"]),
                Command("Open &log", self._show_log),
            ],
        )

    def _list_recent(self, menu: QMenu) -> None:
        menu.clear()
        for project, _ in recent_projects():
            menu.addAction(str(project).replace("&", "&&"), partial(self.opening.open, project))

    def _show_keys(self) -> None:
        self.tabs.build_all()
        show_shortcuts(self, self.commands.shortcuts())

    def _show_details(self) -> None:
        show_text(self, "Project details", describe(self.session.project).as_text())

    def _show_log(self) -> None:
        path = log_path()
        show_text(self, str(path), path.read_text("utf-8") if path.exists() else "Nothing has gone wrong so far.")

    def _show_project(self) -> None:
        self.setWindowTitle(f"{self.session.project.folder.name} – CCD")
        self._header.show()
        self.tabs.show_workspace("Review")

    def _refresh(self) -> None:
        self.commands.refresh()
        self.train_button.setEnabled(self.session.training.is_idle)
        run = self.session.run
        summary = "No detector yet"
        if run:
            summary = f"Run {run.record.run} · suggests from {run.thresholds.describe()}"
        self.run_summary.setText(summary)

    def closeEvent(self, event: QCloseEvent) -> None:
        running = self.session.jobs.running
        question = "is still under way. Your decisions are saved, and encoded images will not be encoded again."
        if running and not ask(self, f"{running[0].title} {question}", "Stop and quit", "Keep working"):
            event.ignore()
            return
        QSettings().setValue("geometry", self.saveGeometry())
        self.session.close()
        for thread in self.findChildren(Latest):
            thread.stop()
        for pictures in self.findChildren(Pictures):
            pictures.stop()
