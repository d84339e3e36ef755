"""Data: the statistics, and each list of faults."""

from functools import partial

from PySide6.QtWidgets import QFrame, QListWidget, QMenu, QStackedWidget

from ccd.analysis.audit.groups import Duplicates
from ccd.analysis.audit.report import find_faults
from ccd.formats.figures import FIGURE_SUFFIXES, write_charts
from ccd.presentation.audit import FaultList, fault_lists
from ccd.services.requests.exploring import FindDuplicates
from ccd.storage.project import Project
from ccd_gui.dialogs.files import choose_target
from ccd_gui.state.session import Session
from ccd_gui.tasks.jobs import Job
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import row
from ccd_gui.workspaces.base import Workspace, splitter
from ccd_gui.workspaces.data.faults import FaultPage
from ccd_gui.workspaces.data.statistics import LabelStatistics, StatisticsPage

_NEED_COPIES = ("leaks", "duplicates")


class DataWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._reader = session.background()
        self._duplicates: list[Duplicates] | None = None
        self._searched_among = 0
        self._search: Job | None = None
        self.statistics = StatisticsPage(session)
        self.pages: dict[str, FaultPage] = {}
        self.sections = QListWidget()
        self.sections.setObjectName("sections")
        self.sections.setAccessibleName("Sections")
        self.sections.setFrameShape(QFrame.Shape.NoFrame)
        self.sections.addItem("Statistics")
        self.sections.setCurrentRow(0)
        self._stack = QStackedWidget()
        self._stack.addWidget(self.statistics)
        self.setLayout(row(splitter("data", {self.sections: 250, self._stack: 1110}, self._stack)))
        self.setFocusProxy(self.sections)
        self.sections.currentRowChanged.connect(self._stack.setCurrentIndex)
        session.closing.connect(self._forget_copies)
        for signal in (session.opened, session.run_changed, session.editor.edited):
            signal.connect(self.outdate)

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        commands.add(
            menu,
            [
                Command("&Open this list in Review", self._review, ["Ctrl+Return"], lambda: bool(self.pages)),
                Command("Look for &duplicates again", self._look_for_copies, (), lambda: self.session.is_open),
                Command(
                    "&Export the frequency plot…", self._export_plot, (), lambda: bool(self.statistics.chart.chart)
                ),
            ],
            within=[self],
        )

    def catch_up(self) -> None:
        if self._searched_among != len(self.session.project.images):
            self._look_for_copies()
        run, duplicates = self.session.run, self._duplicates or []

        def read(project: Project) -> tuple[LabelStatistics, list[FaultList]]:
            truth = project.truth()
            lists = fault_lists(find_faults(project, truth, run, duplicates), project, identify=True)
            return LabelStatistics.of(truth, project.images.splits), lists

        self.session.read(self._reader, read, lambda found: self._present(*found))

    def _forget_copies(self) -> None:
        search, self._search, self._duplicates, self._searched_among = self._search, None, None, 0
        if search:
            search.cancel()

    def _look_for_copies(self) -> None:
        def take_up(groups: list[Duplicates]) -> None:
            if job is self._search:
                self._duplicates = groups

        def end() -> None:
            if job is self._search:
                self._search = None
                self.session.refresh()  # files may have changed, or become unreadable

        self._forget_copies()
        self._searched_among = len(self.session.project.images)
        job = self._search = self.session.start_job("Looking for duplicates", FindDuplicates())
        job.then(take_up)
        job.failed.connect(self.session.warned)
        job.ended.connect(end)

    def _present(self, statistics: LabelStatistics, lists: list[FaultList]) -> None:
        self.statistics.present(statistics)
        for at, faults in enumerate(lists, 1):
            if faults.key not in self.pages:
                self.pages[faults.key] = FaultPage(self.session, faults)
                self._stack.addWidget(self.pages[faults.key])
                self.sections.addItem("")
            is_unknown = self._duplicates is None and faults.key in _NEED_COPIES
            waiting = "Looking…" if self._search else "Choose Data ▸ Look for duplicates again."
            self.pages[faults.key].present(faults, waiting if is_unknown else "None found.")
            alarm = "⚠ " if faults.key == "leaks" and faults.entries else ""
            self.sections.item(at).setText(
                f"{alarm}{faults.title} ({'…' if is_unknown else f'{len(faults.entries):,}'})"
            )
        self.session.abilities_changed.emit()

    def _review(self) -> None:
        if isinstance(page := self._stack.currentWidget(), FaultPage):
            page.review()

    def _export_plot(self) -> None:
        target, chart = (
            choose_target(self, "Export the plot", "frequencies.png", FIGURE_SUFFIXES),
            self.statistics.chart.chart,
        )
        if target and chart:
            self.session.write(target, partial(write_charts, [chart], target))
