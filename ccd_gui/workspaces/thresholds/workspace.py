"""Thresholds: the table of concepts beside the chosen one's curves."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QCheckBox, QLineEdit, QMenu, QStackedLayout, QVBoxLayout

from ccd.analysis.tuning.curves import FEWEST_POSITIVES_TO_JUDGE
from ccd.analysis.tuning.evidence import Evidence
from ccd.domain.aim import Aim
from ccd.domain.thresholds import ThresholdEdit
from ccd.formats.figures import FIGURE_SUFFIXES, write_charts
from ccd.formats.threshold_files import read_thresholds, write_thresholds
from ccd.presentation.thresholds import basis_sentence, thresholds_phrase
from ccd_gui.dialogs.files import choose_file, choose_target
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import ShortLabel, button, column, label, row
from ccd_gui.workspaces.base import Workspace, splitter
from ccd_gui.workspaces.thresholds.aim_box import AimBox
from ccd_gui.workspaces.thresholds.concept_table import ConceptTable
from ccd_gui.workspaces.thresholds.editor import NUDGE, ThresholdEditor
from ccd_gui.workspaces.thresholds.evidence import Gathered, gather
from ccd_gui.workspaces.thresholds.sets_dialog import SetsDialog
from ccd_gui.workspaces.thresholds.tune_dialog import TuneDialog


class ThresholdsWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.evidence: Evidence | None = None
        self._loader = session.background()
        self._is_first_look = True
        self.aim = AimBox(session)
        self.table = ConceptTable(session)
        self.editor = ThresholdEditor(session)
        self.search = QLineEdit(placeholderText="Search concepts", clearButtonEnabled=True)
        self.global_button = button("Global threshold", partial(self.choose, None))
        self.global_button.setCheckable(True)
        self.basis = ShortLabel("muted")
        self.with_training = QCheckBox("Count training images")
        self.with_training.setChecked(True)
        self.with_training.setToolTip("Only for a detector that scores them out-of-fold")
        self.message = label(role="muted", wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)

        buttons = button("Sets…", self._show_sets), button("Tune…", self._tune, "primary")
        tools = row(self.global_button, self.search, *buttons, margins=(8, 6, 8, 0))
        few = label(f"* Under {FEWEST_POSITIVES_TO_JUDGE} positives: too few to judge.", "muted")
        caveat = ShortLabel("muted")
        caveat.setText("Thresholds may be fitted to these images. Expect the “Held out” figures on new ones.")
        notes = column(self.basis, caveat, row(few, None, self.with_training), margin=6, spacing=0)
        layout, self._pages = QVBoxLayout(self), QStackedLayout()
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.aim)
        layout.addLayout(self._pages, 1)
        self._pages.addWidget(self.message)
        self._pages.addWidget(
            splitter("thresholds", {column(tools, self.table, notes): 660, self.editor: 700}, self.editor)
        )
        self.setFocusProxy(self.table)

        self.search.textChanged.connect(self.table.search)
        self.search.returnPressed.connect(self._take_first_match)
        self.table.picked.connect(lambda: self.choose(next(iter(self.table.selected), None)))
        self.editor.moved.connect(self.table.follow_evaluator)
        self.with_training.clicked.connect(self.outdate)
        session.editor.thresholds_changed.connect(self._follow_edit)
        session.closing.connect(self._forget_concept)
        for signal in (session.opened, session.run_changed, session.editor.edited):
            signal.connect(self.outdate)

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        editor = self.editor
        ready = partial(Command, enabled=lambda: self.evidence is not None)
        changing = partial(Command, enabled=lambda: self.aim.can_change)
        of_run = partial(Command, enabled=lambda: self.session.run is not None)
        moving = partial(Command, enabled=lambda: self.evidence is not None and editor.can_move, repeats=True)
        ruling = partial(
            Command, enabled=lambda: bool(self.evidence) and editor.concept is not None and editor.can_move
        )
        commands.add(
            menu,
            [
                moving("&Lower the threshold", lambda: editor.step(editor.level - NUDGE), ["Left"]),
                moving("&Raise the threshold", lambda: editor.step(editor.level + NUDGE), ["Right"]),
            ],
            within=[self.table],
        )
        commands.add(
            menu,
            [
                ruling("&Follow the global threshold", partial(editor.set_mode, 0), ["Ctrl+Backspace"]),
                ruling("Loc&k or unlock the concept", editor.locked.click, ["Ctrl+L"]),
                ruling("Switch the concept &off", partial(editor.set_mode, 2), ["Ctrl+Del"]),
                ready("Show the glo&bal threshold", partial(self.choose, None), ["Ctrl+G"]),
                ready("Search &concepts…", self.search.setFocus, ["Ctrl+F"]),
                ready("Re&view the images that changed", editor.review_flips, ["Ctrl+Return"]),
                None,
                changing("Aim for fi&ndings", partial(self.aim.change_to, Aim.FINDINGS)),
                changing("Aim for the c&hallenge's score", partial(self.aim.change_to, Aim.CHALLENGE)),
                ready("&Tune…", self._tune, ["Ctrl+U"]),
                ready("&Sets of thresholds…", self._show_sets),
                of_run("&Import thresholds…", self._import),
                of_run("&Export thresholds…", self._export),
                moving("Export the &plots…", self._export_plots),
            ],
            within=[self],
        )

    def catch_up(self) -> None:
        run, with_training = self.session.run, self.with_training.isChecked()
        self._loader.forget()
        self.aim.follow_project()
        self._present("Working out the curves…" if run else "There is no detector yet. Choose Train detector.")
        if run:
            self.with_training.setEnabled(run.record.out_of_fold)
            self.session.read(self._loader, lambda project: gather(project, run, with_training), self._present)

    def let_go(self) -> None:
        self._loader.forget()
        if self.evidence:
            self._present("")

    def choose(self, concept: int | None) -> None:
        assert self.evidence is not None
        self.global_button.setChecked(concept is None)
        self.table.select([] if concept is None else [concept])
        self.editor.present(concept)
        self.table.setFocus()
        self.session.abilities_changed.emit()

    def _present(self, gathered: Gathered | str) -> None:
        self.evidence = None if isinstance(gathered, str) else gathered.evidence
        self._pages.setCurrentIndex(self.evidence is not None)
        if isinstance(gathered, str):
            self.message.setText(gathered)
            self.session.abilities_changed.emit()
            return
        self.editor.take(gathered.evidence, gathered.held_out)
        self.table.present(gathered)
        self.table.search(self.search.text())
        self.basis.setText(basis_sentence(gathered.evidence))
        if self._is_first_look and gathered.evidence.judge.aim is Aim.FINDINGS:
            self.editor.concept = next(iter(self.table.keys.tolist()), None)
        self._is_first_look = False
        self.choose(self.editor.concept)

    def _forget_concept(self) -> None:
        self.editor.concept, self._is_first_look = None, True
        self._present("")

    def _take_first_match(self) -> None:
        if len(self.table.keys):
            self.choose(int(self.table.keys[0]))

    def _follow_edit(self, edit: ThresholdEdit) -> None:
        if edit.aims:
            self.outdate()
        elif self.evidence:
            self.aim.follow_project()
            if edit.concept not in (None, self.editor.concept):
                self.choose(edit.concept)
            self.editor.follow_project()

    def _tune(self) -> None:
        dialog = TuneDialog(self, self.session, self.editor.concept, self.with_training.isChecked())
        self.session.run_replaced.connect(dialog.reject)
        dialog.accepted.connect(lambda: dialog.proposed and self.session.editor.set_thresholds(dialog.proposed))
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _show_sets(self) -> None:
        dialog = SetsDialog(self, self.session, self.editor.evidence)
        dialog.finished.connect(dialog.deleteLater)
        dialog.open()

    def _import(self) -> None:
        session, file = self.session, choose_file(self, "Import thresholds", "Tables (*.csv *.tsv *.txt *.xlsx)")

        def take_up() -> None:
            assert file and session.run
            thresholds, note = read_thresholds(file, session.project.concepts, session.run.thresholds)
            if session.editor.set_thresholds(thresholds):
                session.told.emit(f"Imported thresholds: {thresholds_phrase(thresholds)}. {note}")

        if file:
            session.attempt(take_up, "Nothing was imported.")

    def _export(self) -> None:
        session, target = self.session, choose_target(self, "Export thresholds", "thresholds.csv")
        if target and session.run:
            session.write(target, partial(write_thresholds, session.run.thresholds, session.project.concepts, target))

    def _export_plots(self) -> None:
        charts, title = self.editor.evidence.charts(self.editor.concept), self.editor.title.text()
        if target := choose_target(self, "Export the plots", "curves.png", FIGURE_SUFFIXES):
            self.session.write(target, partial(write_charts, charts, target, title))
