"""Reviewing one concept on many images: page by page, or all the rest after a random sample."""

from functools import cache, partial

import numpy as np
from PySide6.QtCore import QSettings, Qt, Signal
from PySide6.QtWidgets import QCheckBox, QInputDialog, QMenu, QSizePolicy, QWidget

from ccd.base.text import counted
from ccd.domain.labels import State
from ccd.domain.review import BulkEdit
from ccd.domain.thresholds import LEVELS
from ccd.presentation.review import acceptance_question
from ccd.services.review.bulk import ConceptReview
from ccd_gui.state.session import Session
from ccd_gui.widgets.actions import Command, Commands
from ccd_gui.widgets.basic import ShortLabel, ask, button, column, row
from ccd_gui.widgets.concept_box import ConceptBox
from ccd_gui.workspaces.review.tiles import Tiles

_MOST_ON_A_PAGE = 400


class ConceptPage(QWidget):
    left = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._reader = session.background()
        self.concept: int | None = None
        self._review: ConceptReview | None = None
        self._own_edit: BulkEdit | None = None
        self._waiting = 0
        self._shown_whole: set[int] = set()
        self.box = ConceptBox(session, "Which concept?")
        self.box.setFixedWidth(220)
        self.summary = ShortLabel("muted")
        self.tiles = Tiles(session)
        self.crops = QCheckBox("Enlarge the evidence")
        self.crops.setChecked(bool(QSettings().value("review/crops", True, type=bool)))
        self.accept_button = button("Accept this page", self.accept, "primary")
        self.rest_button = button("Accept the rest…", self.start_check)
        sizes = [button(sign, partial(self.tiles.resize_tiles, step)) for sign, step in (("−", -1), ("+", 1))]
        for each, name in zip(sizes, ("Smaller tiles", "Larger tiles"), strict=True):
            each.setToolTip(name)
            each.setAccessibleName(name)
        tools = self.crops, *sizes, button("Back", self.left.emit), self.rest_button, self.accept_button
        for tool in tools:
            tool.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        page = column(row(self.box, self.summary, None, *tools, margins=(4, 2, 4, 0)), self.tiles, margin=4)
        self.tiles.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setLayout(row(page))

        self.box.chosen.connect(self.start)
        self.box.abandoned.connect(self.tiles.setFocus)
        self.tiles.changed.connect(self._show_state)
        self.crops.clicked.connect(self._follow_crops)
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
                on_page("Tick or &untick this tile", tiles.toggle, ["Space"]),
                on_page("Mark this tile abse&nt", partial(tiles.mark, State.ABSENT), ["X"]),
                on_page("Mark this tile un&sure", partial(tiles.mark, State.UNSURE), ["U"]),
                on_page("S&kip this page", self._skip, ["PgDown"]),
                on_page("Accept the &rest…", self.start_check),
                on_page("&Larger tiles", partial(tiles.resize_tiles, 1), ["+", "="]),
                on_page("S&maller tiles", partial(tiles.resize_tiles, -1), ["-"]),
                Command(
                    "&Enlarge the evidence", self.crops.click, ["E"], self.crops.isVisible, checked=self.crops.isChecked
                ),
                *(
                    on_page(f"Tile {key.lower()}", partial(move, *way), [key], repeats=True)
                    for key, way in moves.items()
                ),
                Command("&Back to single images", self.left.emit, ["Esc"], self.isVisible),
            ],
            within=[tiles],
        )

    def start(self, concept: int | None) -> None:
        self.concept, self._review = concept, None
        self.tiles.exceptions.clear()
        self._shown_whole.clear()
        self.box.setText("" if concept is None else self._session.project.concepts[concept].title)
        self.box.setCursorPosition(0)
        (self.box if concept is None else self.tiles).setFocus()
        self._read()

    def accept(self) -> None:
        if not (self.can_accept and (review := self._review)):
            return
        project, states = self._session.project, self.tiles.states()
        # A crop can show that a concept is there, but not that it is nowhere. Those come back as whole images.
        again = {at for at, state in states.items() if state is not State.PRESENT and self.tiles.crop_of(at)}
        states = {at: state for at, state in states.items() if at not in again}
        edits: list[BulkEdit | None] = []
        is_valid = self._session.attempt(lambda: edits.append(review.edit(project, states)), "That was not saved.")
        if not (is_valid and self._apply(edits[0])):
            return
        review.close_page([at for at in self.tiles.page if at not in again], states)
        self._shown_whole |= again
        if again:
            self._session.told.emit("The tiles that you unticked are now shown whole, in case it is elsewhere in them.")
        if acceptance := review.finish_check(project):
            rest = dict.fromkeys(acceptance.rest.tolist(), State.PRESENT)
            is_wanted = ask(self, acceptance_question(acceptance), f"Accept {counted(len(rest), 'image')}")
            if is_wanted and self._apply(review.edit(self._session.project, rest, seen=False)):
                review.close_page(list(rest), rest)
        self._read() if review.check is None and review.run is not self._session.shown_run else self._present()

    def start_check(self) -> None:
        if not (review := self._review):
            return
        usual = round(100 * max(review.run.thresholds.level(review.concept) / LEVELS, 0.9))
        least, is_given = QInputDialog.getInt(
            self, "Accept the rest", "Accept all with a score (%) of at least:", usual, 1, 100
        )
        if is_given and self._session.attempt(partial(review.start_check, least / 100), ""):
            self._present()

    def _apply(self, edit: BulkEdit | None) -> bool:
        self._own_edit = edit
        is_saved = edit is None or self._session.editor.apply(edit)
        self._own_edit = None
        return is_saved

    def _skip(self) -> None:
        if self._review:
            self._review.skip(self.tiles.page)
            self._present()

    def _follow_crops(self) -> None:
        QSettings().setValue("review/crops", self.crops.isChecked())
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
                self._read()

    def _read(self) -> None:
        session, concept, run = self._session, self.concept, self._session.shown_run
        skipped = self._review.skipped if self._review else set()
        self._review, self._waiting = None, 0
        self._reader.forget()
        self.tiles.present([], {}, "Type a concept above." if concept is None else "")
        self.crops.setVisible(bool(run and run.evidence))
        if run is None or concept is None:
            return
        among = np.isin(np.arange(len(session.editor.statuses)), session.selection.images)

        def take_up(review: ConceptReview) -> None:
            self._review, review.skipped = review, skipped
            self._present()

        session.read(self._reader, lambda project: ConceptReview(project, run, concept, among), take_up)

    def _present(self) -> None:
        if not (review := self._review):
            return
        waiting, self.tiles.usual_state = review.waiting()
        self._waiting, images = len(waiting), waiting[:_MOST_ON_A_PAGE].tolist()
        source = review.run.evidence if self.crops.isChecked() and self.tiles.usual_state is State.PRESENT else None

        @cache
        def crop_of(image: int) -> tuple[float, float, float, float] | None:
            evidence = source.of(image, review.concept) if source and image not in self._shown_whole else None
            return evidence.box if evidence and evidence.is_focal else None

        self.tiles.crop_of = crop_of
        captions = {image: f"{min(review.scores[image], 0.99):.0%}" for image in images}
        when_empty = "Every image of this list has a label or a decision on this concept, or has no score for it."
        self.tiles.present(images, captions, when_empty)

    def _show_state(self) -> None:
        check, is_suggested = self._review and self._review.check, self.tiles.usual_state is State.PRESENT
        if check:
            part = "all" if len(check.sample) == len(check.population) else f"a random {len(check.sample)} of the"
            text = (
                f"Checking {part} {len(check.population):,} that score {check.least:.0%} or more: {self._waiting} to go"
            )
        elif is_suggested:
            text = f"{self._waiting:,} to go. Click those without it; right-click if unsure."
        else:
            text = "Below the threshold, highest first. Click those that have it."
        self.summary.setText(text if self._waiting else "")
        self.accept_button.setText("Accept this page" if is_suggested else "The others lack it")
        self.accept_button.setEnabled(self.can_accept)
        self.rest_button.setEnabled(bool(self.tiles.page) and is_suggested and not check)
        self._session.abilities_changed.emit()
