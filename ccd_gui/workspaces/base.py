"""What the five workspaces have in common."""

from PySide6.QtCore import QSettings, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QSplitter, QWidget

from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Commands


class Workspace(QWidget):
    """A hidden workspace does no work: what `outdate` is told of waits until it is shown."""

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self._is_outdated = True

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        raise NotImplementedError

    def catch_up(self) -> None:
        """Reads the project again."""

    def let_go(self) -> None:
        """Drops what a menu command must no longer act on, until `catch_up`."""

    def outdate(self) -> None:
        self._is_outdated = not self.isVisible()
        if self.isVisible():
            self.catch_up()
        else:
            self.let_go()

    def showEvent(self, event: QShowEvent) -> None:
        if self._is_outdated:
            self.outdate()


def splitter(name: str, parts: dict[QWidget, int], stretching: QWidget, vertical: bool = False) -> QSplitter:
    """`parts` have their first sizes. Later ones are remembered under the name."""
    widget = QSplitter(Qt.Orientation.Vertical if vertical else Qt.Orientation.Horizontal, childrenCollapsible=False)
    for at, part in enumerate(parts):
        widget.addWidget(part)
        widget.setStretchFactor(at, part is stretching)
    widget.setSizes(list(parts.values()))
    if state := QSettings().value(f"splitters/{name}"):
        widget.restoreState(state)
    widget.setHandleWidth(1)
    widget.splitterMoved.connect(lambda: QSettings().setValue(f"splitters/{name}", widget.saveState()))
    return widget
