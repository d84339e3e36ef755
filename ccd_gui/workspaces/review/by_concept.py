"""Reviewing one concept on many images: page by page, or all the rest after a random sample."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QInputDialog, QMenu, QSizePolicy, QWidget

from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit
from ccd.domain.runs import Run
from ccd.domain.thresholds import LEVELS
from ccd.services.review.bulk import SAMPLE_SIZE, bulk_edit, most_errors_left, undecided_for
from ccd.storage.project import Project
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import ShortLabel, ask, button, column, row
from ccd_gui.widgets.concept_box import ConceptBox
from ccd_gui.workspaces.review.tiles import Tiles

_MOST_ON_A_PAGE = 400


@dataclass
class _Check:
    """A random sample of `population` is being decided."""

    population: np.ndarray
    sample: list[int]
    least: int
    states: dict[int, State] = field(default_factory=dict)


class ConceptPage(QWidget):
    left = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._reader = session.background()
        self.concept: int | None = None
        self._run: Run | None = None
        self._scores, self._undecided = np.array([]), np.array([], np.int64)
        self._skipped: set[int] = set()
        self._check: _Check | None = None
        self._own_edit: BulkEdit | None = None
        self.box = ConceptBox(session, "Which concept?")
        self.box.setFixedWidth(280)
        self.summary = ShortLabel("muted")
        self.tiles = Tiles(session)
        self.accept_button = button("Accept this page", self.accept, "primary")
        self.rest_button = button("Accept the rest…", self.start_check)
        buttons = button("Back", self.left.emit), self.rest_button, self.accept_button
        for each in buttons:
            each.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page = column(row(self.box, self.summary, None, *buttons, margins=(4, 2, 4, 0)), self.tiles, margin=4)
        self.tiles.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setLayout(row(page))
        self.box.chosen.connect(self.start)
        self.box.abandoned.connect(self.tiles.setFocus)
        self.tiles.changed.connect(self._show_state)
        session.editor.edited.connect(self._follow_edit)
        session.run_changed.connect(self._leave_merged_concept)

    @property
    def can_accept(self) -> bool:
        return self.isVisible() and bool(self.tiles.page) and self.tiles.is_loaded

    def add_commands(self, commands: Commands, menu: QMenu) -> None:
        tiles, on_page = self.tiles, partial(Command, enabled=lambda: self.isVisible() and bool(self.tiles.page))
        moves = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}

        def move(across: int, down: int) -> None:
            tiles.move_by(across + down * tiles.columns)

        commands.add(
            menu,
            [
                Command("&Accept this page", self.accept, ["Return", "Enter"], lambda: self.can_accept),
                on_page("&Untick this tile", partial(tiles.mark, State.ABSENT), ["Space", "X"]),
                on_page("Mark this tile un&sure", partial(tiles.mark, State.UNSURE), ["U"]),
                on_page("S&kip this page", self._skip, ["PgDown"]),
                on_page("Accept the &rest…", self.start_check),
                *(
                    on_page(f"Tile {key.lower()}", partial(move, *way), [key], repeats=True)
                    for key, way in moves.items()
                ),
                Command("&Back to single images", self.left.emit, ["Esc"], self.isVisible),
            ],
            within=[tiles],
        )

    def start(self, concept: int | None) -> None:
        self.concept, self._check, self._skipped = concept, None, set()
        self.tiles.exceptions.clear()
        self.box.setText("" if concept is None else self._session.project.concepts[concept].title)
        self.box.setCursorPosition(0)
        (self.box if concept is None else self.tiles).setFocus()
        self._read()

    def accept(self) -> None:
        if not (self.can_accept and self._run and self.concept is not None):
            return
        page, states, check = self.tiles.page, self.tiles.states(), self._check
        # Another window or a merge may have decided some meanwhile, and a person's decision is never overwritten.
        still_open = {
            at: state for at, state in states.items() if self._session.editor.annotations(at).leaves_open(self.concept)
        }
        if still_open and not self._apply(bulk_edit(self._run, self.concept, self._scores, still_open)):
            return
        self._skipped.update(set(page) - set(states))
        self._undecided = self._undecided[~np.isin(self._undecided, list(states))]
        if check:
            check.states |= dict.fromkeys(page, State.UNSURE) | states  # what could not be seen counts as wrong
            if len(check.states) == len(check.sample):
                self._finish_check(check)
        self._read() if self._check is None and self._run is not self._session.shown_run else self._present()

    def start_check(self) -> None:
        if not (self._run and self.concept is not None):
            return
        usual = round(100 * max(self._cutoff, 0.9))
        least, is_given = QInputDialog.getInt(
            self, "Accept the rest", "Accept all with a score (%) of at least:", usual, 1, 100
        )
        if is_given:
            population = self._undecided[self._scores[self._undecided] >= np.float32(least / 100)]
            if not len(population):
                self._session.told.emit(f"No undecided image scores {least}% or more.")
                return
            self._check = _Check(
                population, np.random.default_rng().permutation(population)[:SAMPLE_SIZE].tolist(), least
            )
            self._present()

    @property
    def _cutoff(self) -> float:
        assert self._run and self.concept is not None
        return float(self._run.thresholds.cutoffs(np.array([self.concept]))[0])

    def _apply(self, edit: BulkEdit) -> bool:
        self._own_edit = edit
        is_saved = self._session.editor.apply(edit)
        self._own_edit = None
        return is_saved

    def _finish_check(self, check: _Check) -> None:
        assert self._run and self.concept is not None
        self._check, errors = None, sum(state is not State.PRESENT for state in check.states.values())
        project = self._session.project
        among = np.isin(np.arange(len(self._scores)), np.setdiff1d(check.population, check.sample))
        if not len(rest := undecided_for(self.concept, self._scores, project.truth(), project.statuses(), among)):
            return
        most = min(most_errors_left(errors, len(check.sample), len(check.population)), len(rest))
        question = (
            f"{errors} of the {len(check.sample)} checked were wrong or unsure. With 95% confidence, at most"
            f" {most:,} of the other {len(rest):,} are: an error rate of {most / len(rest):.1%} or less.\n\n"
            "They will be recorded as accepted unseen, and left out of DICOM reports."
        )
        states = dict.fromkeys(rest.tolist(), State.PRESENT)
        if ask(self, question, f"Accept {counted(len(rest), 'image')}") and self._apply(
            bulk_edit(self._run, self.concept, self._scores, states, seen=False)
        ):
            self._undecided = self._undecided[~np.isin(self._undecided, rest)]

    def _skip(self) -> None:
        self._check = None
        self._skipped.update(self.tiles.page)
        self._present()

    def _leave_merged_concept(self) -> None:
        if self.concept is None or not self.isVisible():
            return
        if (kept := self._session.project.concepts[self.concept].merged_into) is not None:
            self.start(kept)

    def _follow_edit(self, edit: object) -> None:
        """An undo brings its page back, with its exceptions."""
        if self.isVisible() and edit is not self._own_edit:
            if not isinstance(edit, BulkEdit):
                self.left.emit()
            elif (concept := edit.parts[0].decisions[0].concept) != self.concept:
                self.start(concept)
            else:
                self._check = None
                self._read()

    def _read(self) -> None:
        session, concept = self._session, self.concept
        run = self._run = session.shown_run
        self._undecided = self._undecided[:0]
        self._reader.forget()
        self.tiles.present([], {}, "Type a concept above." if concept is None else "")
        if run is None or concept is None:
            return
        among = np.isin(np.arange(len(session.editor.statuses)), session.selection.images)

        def read(project: Project) -> tuple[np.ndarray, np.ndarray]:
            scores = run.scores.of_concept(concept, len(among), run.thresholds.level(concept) / LEVELS)
            return scores, undecided_for(concept, scores, project.truth(), project.statuses(), among)

        def take_up(found: tuple[np.ndarray, np.ndarray]) -> None:
            self._scores, self._undecided = found
            self._present()

        session.read(self._reader, read, take_up)

    def _suggested(self) -> np.ndarray:
        images = self._undecided
        return (
            images[(self._scores[images] >= self._cutoff) & ~np.isin(images, list(self._skipped))]
            if len(images)
            else images
        )

    def _present(self) -> None:
        check = self._check
        images = (
            [at for at in check.sample if at not in check.states]
            if check
            else self._suggested()[:_MOST_ON_A_PAGE].tolist()
        )
        captions = {image: f"{min(self._scores[image], 0.99):.0%}" for image in images}
        self.tiles.present(
            images, captions, "No image is left that has this concept suggested, and is neither labelled nor decided."
        )

    def _show_state(self) -> None:
        if check := self._check:
            part = "all" if len(check.sample) == len(check.population) else f"a random {len(check.sample)} of the"
            sample = f"{part} {len(check.population):,} that score {check.least}% or more"
            self.summary.setText(f"Checking {sample}: {len(check.sample) - len(check.states)} to go")
        else:
            left = len(self._suggested())
            self.summary.setText(f"{left:,} to go. Click those without it; right-click if unsure." if left else "")
        self.accept_button.setEnabled(self.can_accept)
        self.rest_button.setEnabled(bool(self.tiles.page) and not check)
        self._session.abilities_changed.emit()
