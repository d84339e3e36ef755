"""What the window shows until a project is open."""

from functools import partial

from PySide6.QtWidgets import QVBoxLayout, QWidget

from ccd_gui.shell.opening import Opening, recent_projects
from ccd_gui.widgets.basic import button, label, plain_tooltip, row


class Welcome(QWidget):
    def __init__(self, opening: Opening) -> None:
        super().__init__()
        column = QWidget()
        column.setFixedWidth(520)
        layout = QVBoxLayout(column)
        layout.setSpacing(12)
        layout.addStretch(2)
        layout.addWidget(label("Concept detection", "title"))
        about = (
            "Open a folder of images. CCD finds its label files, concept names and splits, trains a detector on this"
            " computer, and suggests concepts for you to review."
        )
        layout.addWidget(label(about, wrap=True))
        open_button = button("Open a folder…", opening.choose_folder, "primary")
        layout.addLayout(row(open_button, button("Try the demo", opening.open_demo), None))
        if recent := recent_projects():
            layout.addSpacing(12)
            layout.addWidget(label("Recent projects", "heading"))
            links = QVBoxLayout()
            links.setSpacing(0)
            for project, _ in recent:
                link = button(project.name, partial(opening.open, project), "link")
                link.setToolTip(plain_tooltip(str(project)))
                links.addLayout(row(link, None))
            layout.addLayout(links)
        layout.addStretch(3)
        layout.addWidget(label("For research. Not a medical device.", "muted"))
        self.setLayout(row(None, column, None))
