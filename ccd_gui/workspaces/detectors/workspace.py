"""Detectors: choose and set up, train and watch, compare."""

import base64
import json
from dataclasses import asdict
from functools import partial

from PySide6.QtWidgets import QMenu

from ccd.base.errors import UserError
from ccd.base.progress import Epoch, Picture
from ccd.base.text import duration
from ccd.domain.runs import RunRecord
from ccd.domain.splits import Split
from ccd.formats.reports import BY_SUFFIX
from ccd.models.catalogue import all_recipes, make_recipe, presets, recipe_of
from ccd.models.costs import estimate_seconds
from ccd.models.recipe import AnyRecipe
from ccd.services.run_table import write_run_table
from ccd.storage.runs import RECONSTRUCTIONS
from ccd_gui.dialogs.files import choose_target
from ccd_gui.dialogs.reports import show_text
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import ask, button, column, label, row
from ccd_gui.workspaces.base import Workspace, splitter
from ccd_gui.workspaces.detectors import transfers
from ccd_gui.workspaces.detectors.catalogue import Catalogue
from ccd_gui.workspaces.detectors.form import RecipeForm
from ccd_gui.workspaces.detectors.monitor import Monitor
from ccd_gui.workspaces.detectors.queue import QueueBar
from ccd_gui.workspaces.detectors.runs import RunsPanel


class DetectorsWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._records: list[RunRecord] = []
        self._image_counts = 0, 0
        self.catalogue = Catalogue()
        self.form = RecipeForm()
        self.monitor = Monitor()
        self.queue = QueueBar(session.training)
        self.runs = RunsPanel(session)
        self.summary = label(wrap=True)
        self.outlook = label(role="muted", wrap=True)
        self.train_button = button("Train", self._train, "primary")
        buttons = row(self.train_button, button("Train all…", self._train_all), None)
        settings = column(self.summary, self.form, self.outlook, buttons, margin=10)
        watching = column(self.monitor, self.queue, spacing=0)
        upper = splitter("detectors-upper", {settings: 370, watching: 620}, watching)
        right = splitter("detectors-right", {upper: 400, self.runs: 240}, upper, vertical=True)
        self.setLayout(row(splitter("detectors", {self.catalogue: 370, right: 990}, right)))
        self.setFocusProxy(self.catalogue)

        self.catalogue.currentTextChanged.connect(self._show_preset)
        self.form.changed.connect(self._check_form)
        self.runs.changed.connect(self._show_history)
        self.runs.changed.connect(session.abilities_changed)
        session.training.started.connect(self._watch)
        session.training.changed.connect(self._show_history)
        for signal in (session.opened, session.run_changed, session.editor.edited, session.editor.thresholds_changed):
            signal.connect(self.outdate)
        self._show_preset(self.catalogue.currentItem().text())
        self._watch()

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        session, runs = self.session, self.runs
        in_project = partial(Command, enabled=lambda: session.is_open)
        of_run = partial(Command, enabled=lambda: len(runs.chosen) == 1)
        commands.add(
            menu,
            [
                in_project("Train &with these settings", self._train, ["Ctrl+Return"]),
                in_project("Train &all…", self._train_all),
                None,
                of_run("&Use this run", runs.use),
                of_run("Show this run's re&cord", self._show_record),
                of_run("Start from this run's settings", self._copy_settings),
                Command("Combine these runs…", self._combine, (), lambda: len(runs.chosen) > 1),
                Command("Review where two runs &differ", runs.review_differences, (), lambda: bool(runs.comparison)),
                Command("&Export the table of runs…", self._export_table, (), lambda: bool(runs.run_summaries)),
                None,
                of_run("&Save this run as a file…", lambda: transfers.save_run(self, session, runs.chosen[0])),
                of_run("Export this run's features…", lambda: transfers.export_features(self, session, runs.chosen[0])),
                in_project("Apply a saved run…", partial(transfers.apply_run, self, session)),
                in_project("&Import scores…", partial(transfers.import_scores, self, session)),
                in_project("Import features…", partial(transfers.import_features, self, session)),
            ],
            within=[self],
        )

    def catch_up(self) -> None:
        images = self.session.project.images
        self._records = self.session.project.runs.records()
        self._image_counts = int(images.in_split(Split.TRAIN).sum()), len(images)
        self.catalogue.estimates = {name: f"≈ {duration(self._estimate(make_recipe(name))[0])}" for name in presets()}
        self.catalogue.viewport().update()
        self._check_form()
        self.runs.reload()

    def _estimate(self, recipe: AnyRecipe) -> tuple[float, bool]:
        return estimate_seconds(recipe, *self._image_counts, self._records)

    def _show_preset(self, name: str) -> None:
        self.summary.setText(presets()[name].summary)
        self.form.show_preset(name)

    def _check_form(self) -> None:
        try:
            seconds, is_measured = self._estimate(self.form.recipe())
        except UserError as error:
            self.outlook.setText(f"⚠ {error}")
            self.train_button.setEnabled(False)
        else:
            basis = "at the pace of earlier runs" if is_measured else "on a CPU (a guess, until a longer run is timed)"
            self.outlook.setText(f"About {duration(seconds)} {basis}. Less for what is cached.")
            self.train_button.setEnabled(True)

    def _train(self) -> None:
        self.session.attempt(lambda: self.session.training.add([self.form.recipe()]), "Nothing was trained.")

    def _train_all(self) -> None:
        recipes = all_recipes({}, paper=False)
        total = duration(sum(self._estimate(recipe)[0] for recipe in recipes))
        if ask(
            self, f"Train all {len(recipes)} detectors with their default settings? That takes about {total}.", "Train"
        ):
            self.session.training.add(recipes)

    def _watch(self) -> None:
        if job := self.session.training.job:
            job.learnt.connect(self._show_history)
        self._show_history()

    def _show_history(self) -> None:
        if job := self.session.training.job:
            self.monitor.present(job.title, job.history, "Curves appear after the first epoch, if it has epochs.")
        elif len(self.runs.chosen) == 1:
            (record,) = self.runs.chosen
            history: list[Epoch | Picture] = [Epoch(**epoch) for epoch in record.epochs]
            if (path := self.session.project.runs.folder / record.run / RECONSTRUCTIONS).exists():
                history.append(Picture(base64.b64encode(path.read_bytes()).decode()))
            self.monitor.present(f"Run {record.run}", history, "This run had no epochs, so it has no curves.")

    def _show_record(self) -> None:
        (record,) = self.runs.chosen
        show_text(self, f"Run {record.run}", json.dumps(asdict(record), indent=2, ensure_ascii=False))

    def _copy_settings(self) -> None:
        (record,) = self.runs.chosen
        if self.session.attempt(lambda: self.form.show_recipe(recipe_of(record)), ""):
            self.summary.setText(f"The settings of run {record.run}.")

    def _combine(self) -> None:
        names = ",".join(record.run for record in self.runs.chosen)
        self.catalogue.setCurrentRow(list(presets()).index("ensemble"))
        self.session.workspace_wanted.emit("Detectors")
        self.form.show_recipe(make_recipe("ensemble", {"runs": names}))

    def _export_table(self) -> None:
        table = self.runs.shown_rows()
        if target := choose_target(self, "Export the table of runs", "runs.csv", list(BY_SUFFIX)):
            self.session.write(target, partial(write_run_table, table, target))
