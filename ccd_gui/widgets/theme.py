"""The look: dark, for reading rooms."""

from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from PySide6.QtCore import Qt
from PySide6.QtGui import QColor, QIcon, QPalette
from PySide6.QtWidgets import QApplication


@dataclass(frozen=True)
class Colours:
    base: str = "#121417"
    window: str = "#191c21"
    panel: str = "#1f2329"
    raised: str = "#2a2f37"
    line: str = "#353b45"
    selection: str = "#22374d"
    alarm: str = "#4d2a24"
    text: str = "#dde2e8"
    muted: str = "#9aa4b2"
    faint: str = "#5f6875"
    primary: str = "#2569ad"
    accent: str = "#5aa9f0"
    present: str = "#4fc59a"
    absent: str = "#f08a70"
    unsure: str = "#e6c15a"


COLOURS = Colours()


def apply_theme(application: QApplication) -> None:
    resources = files("ccd_resources")
    application.setStyle("Fusion")
    application.styleHints().setColorScheme(Qt.ColorScheme.Dark)
    palette = QPalette(QColor(COLOURS.panel), QColor(COLOURS.window))
    role = QPalette.ColorRole
    for roles, colour in [
        ((role.WindowText, role.Text, role.ButtonText, role.HighlightedText), COLOURS.text),
        ((role.Base,), COLOURS.base),
        ((role.AlternateBase,), COLOURS.window),
        ((role.Highlight, role.Accent), COLOURS.primary),
        ((role.PlaceholderText,), COLOURS.muted),
        ((role.Link,), COLOURS.accent),
    ]:
        for each in roles:
            palette.setColor(each, QColor(colour))
    for each in (role.WindowText, role.Text, role.ButtonText):
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor(COLOURS.faint))
    application.setPalette(palette)
    sheet = Template((resources / "style.qss").read_text("utf-8"))
    application.setStyleSheet(sheet.substitute(asdict(COLOURS), icons=Path(str(resources / "icons")).as_posix()))
    application.setWindowIcon(QIcon(str(resources / "icons" / "ccd.svg")))
