"""The menus that belong to no one workspace."""

from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QDialog, QMenu

from ccd_gui.dialogs.concepts import ConceptsDialog
from ccd_gui.dialogs.keys import KeysDialog
from ccd_gui.dialogs.readers import AgreementDialog
from ccd_gui.dialogs.reports import show_text
from ccd_gui.shell import readers, updating
from ccd_gui.shell.exporting import Exporting
from ccd_gui.shell.opening import recent_projects
from ccd_gui.state.training import weights_folder
from ccd_gui.tasks.failures import log_path
from ccd_gui.widgets.actions import Command

if TYPE_CHECKING:
    from ccd_gui.shell.main_window import MainWindow


def add_menus(window: "MainWindow") -> None:
    _add_file_menu(window)
    _add_edit_menu(window)
    window.tabs.add_menus(window.menuBar())
    training = window.session.training
    window.commands.add(
        window.tabs.menus["Detectors"],
        [
            Command("&Train detector", training.start_usual, ["Ctrl+T"], lambda: training.is_idle),
            Command("&Resume training", training.resume, (), lambda: training.can_resume),
            None,
            Command("Use weights from a &folder…", lambda: training.choose_weights(window)),
            Command("Use weights from &Hugging Face", training.use_hub_weights, (), lambda: bool(weights_folder())),
            Command("Check for a G&PU", training.find_device),
            None,
        ],
    )
    helps = [Command("&Keys…", partial(_show_keys, window), ["F1"]), Command("Open &log", partial(_show_log, window))]
    window.commands.add(window.menuBar().addMenu("&Help"), helps)


def _add_file_menu(window: "MainWindow") -> None:
    session, opening, menu = window.session, window.opening, window.menuBar().addMenu("&File")
    exporting, reader = Exporting(window, session), session.background()
    in_project = partial(Command, enabled=lambda: session.is_open)
    reviewed = partial(Command, enabled=lambda: session.is_open and bool(session.editor.statuses.any()))
    with_dicom = partial(Command, enabled=lambda: session.is_open and session.project.images.has_dicom)

    window.commands.add(
        menu,
        [
            Command("&Open a folder or project…", opening.choose_folder, ["Ctrl+O"]),
            Command("&New project from a folder…", opening.choose_folder_for_new_project, ["Ctrl+N"]),
        ],
    )
    recent = menu.addMenu("Open &recent")
    recent.aboutToShow.connect(lambda: _list_recent(window, recent))
    window.commands.add(
        menu,
        [
            Command("Open the demo", opening.open_demo),
            in_project("Project &details", partial(updating.show_details, window, session, reader), ["Ctrl+I"]),
            None,
            in_project("Look for new ima&ges", partial(updating.rescan, session), ["Ctrl+Shift+R"]),
            in_project("Relin&k images…", partial(updating.relink, window, session)),
            in_project("Import &labels…", partial(updating.import_labels, window, session)),
            in_project("Group by &patient…", partial(updating.group_patients, window, session)),
            in_project("Import mar&ks…", partial(readers.import_marks, window, session)),
            in_project("&Merge another reader's decisions…", partial(readers.merge_decisions, window, session)),
            None,
            Command("&Export submission…", exporting.submission, ["Ctrl+E"], lambda: session.run is not None),
            Command(
                "Export scores…", partial(exporting.table, "scores"), (), lambda: session.is_open and bool(session.run)
            ),
            Command("Export locations…", exporting.locations, (), lambda: bool(session.run and session.run.evidence)),
            in_project("Export la&bels…", partial(exporting.table, "labels")),
            in_project("Export cases…", partial(exporting.table, "cases")),
            reviewed("Export reviewed labels as &CSV…", partial(exporting.reviewed_labels, "csv")),
            reviewed("Export reviewed labels as &JSON Lines…", partial(exporting.reviewed_labels, "jsonl")),
            reviewed("Export decisions for &another reader…", exporting.decisions),
            with_dicom("Export DICOM &Structured Reports…", exporting.structured_reports),
            with_dicom(
                "Name DICOM images by file in exports", exporting.toggle_identifying, checked=lambda: session.identify
            ),
            None,
            Command("&Quit", window.close, ["Ctrl+Q"]),
        ],
    )


def _add_edit_menu(window: "MainWindow") -> None:
    session = window.session
    in_project = partial(Command, enabled=lambda: session.is_open)
    sighted = partial(Command, enabled=lambda: session.is_open and not session.reader.is_blind)
    window.commands.add(
        window.menuBar().addMenu("&Edit"),
        [
            Command(
                "&Undo", session.editor.undo, ["Ctrl+Z"], lambda: session.is_open and session.editor.history.can_undo
            ),
            Command(
                "&Redo",
                session.editor.redo,
                ["Ctrl+Shift+Z", "Ctrl+Y"],
                lambda: session.is_open and session.editor.history.can_redo,
            ),
            None,
            in_project("&Concepts…", lambda: _open(ConceptsDialog(window, session)), ["Ctrl+K"]),
            in_project("Load concepts from U&MLS…", partial(readers.load_umls, window, session)),
            None,
            Command("Reader's &name…", window.status.ask_reader_name),
            in_project(
                "&Blind reading",
                lambda: session.reader.set_blind(not session.reader.is_blind),
                checked=lambda: session.reader.is_blind,
            ),
            sighted("&Agreement between readers…", lambda: _open(AgreementDialog(window, session))),
        ],
    )


def _open(dialog: QDialog) -> None:
    dialog.finished.connect(dialog.deleteLater)
    dialog.open()


def _list_recent(window: "MainWindow", menu: QMenu) -> None:
    menu.clear()
    for project, _ in recent_projects():
        menu.addAction(str(project).replace("&", "&&"), partial(window.opening.open, project))


def _show_keys(window: "MainWindow") -> None:
    window.tabs.build_all()
    _open(KeysDialog(window, window.commands))


def _show_log(window: "MainWindow") -> None:
    path = log_path()
    show_text(window, str(path), path.read_text("utf-8") if path.exists() else "Nothing has gone wrong so far.")
