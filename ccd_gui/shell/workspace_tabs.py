"""The workspaces, each with its tab and its menu. Each is built when first wanted, so the window starts quickly."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu, QMenuBar, QStackedWidget, QTabBar

from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.workspaces.base import Workspace

_MENUS = {"Review": "&Review", "Detectors": "&Detectors", "Thresholds": "&Thresholds", "Map": "&Map", "Data": "D&ata"}


def _build(name: str, session: Session) -> Workspace:
    match name:
        case "Detectors":
            from ccd_gui.workspaces.detectors.workspace import DetectorsWorkspace

            return DetectorsWorkspace(session)
        case "Thresholds":
            from ccd_gui.workspaces.thresholds.workspace import ThresholdsWorkspace

            return ThresholdsWorkspace(session)
        case "Map":
            from ccd_gui.workspaces.map.workspace import MapWorkspace

            return MapWorkspace(session)
        case "Data":
            from ccd_gui.workspaces.data.workspace import DataWorkspace

            return DataWorkspace(session)
    from ccd_gui.workspaces.review.workspace import ReviewWorkspace

    return ReviewWorkspace(session)


class WorkspaceTabs(QTabBar):
    def __init__(self, session: Session, commands: Commands, pages: QStackedWidget) -> None:
        super().__init__(drawBase=False)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.menus: dict[str, QMenu] = {}
        self._session, self._commands, self._pages = session, commands, pages
        self._built: dict[str, Workspace] = {}
        for name in _MENUS:
            self.addTab(name)
        self.tabBarClicked.connect(lambda at: self.show_workspace(self.tabText(at)) if self.isTabEnabled(at) else None)
        commands.is_barred = lambda binding: session.reader.is_blind and binding.menu in list(_MENUS)[1:]
        session.workspace_wanted.connect(self.show_workspace)

    def add_menus(self, bar: QMenuBar) -> None:
        for number, (name, title) in enumerate(_MENUS.items(), 1):
            menu = self.menus[name] = bar.addMenu(title)
            go = partial(self.show_workspace, name)
            self._commands.add(menu, [Command(f"&Go to {name}", go, [f"Ctrl+{number}"], self._is_open), None])
            menu.aboutToShow.connect(partial(self._prepare, name))

    def workspace(self, name: str) -> Workspace:
        if name not in self._built:
            built = self._built[name] = _build(name, self._session)
            self._pages.addWidget(built)
            built.add_commands(self._commands, self.menus[name])
            self._commands.refresh()
        return self._built[name]

    def bar_others(self, is_barred: bool) -> None:
        """All but Review show suggestions or others' decisions."""
        for at in range(1, self.count()):
            self.setTabEnabled(at, not is_barred)

    def build_all(self) -> None:
        for name in _MENUS:
            self.workspace(name)

    def show_workspace(self, name: str) -> None:
        self.setCurrentIndex(list(_MENUS).index(name))
        self._pages.setCurrentWidget(self.workspace(name))
        self.workspace(name).setFocus()
        self._commands.refresh()

    def wheelEvent(self, event: object) -> None:
        """Off: a stray turn of the wheel must not take the reader elsewhere."""

    def _is_open(self) -> bool:
        return self._session.is_open

    def _prepare(self, name: str) -> None:
        self.workspace(name)
        self._commands.refresh()
