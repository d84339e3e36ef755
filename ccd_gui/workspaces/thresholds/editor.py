"""One threshold with its curves, and what moving it does."""

import time
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QSlider, QVBoxLayout, QWidget

from ccd.analysis.evaluation import Evaluation
from ccd.analysis.tuning.curves import ConceptCurves, global_markers
from ccd.analysis.tuning.evidence import Evidence
from ccd.domain.aim import Aim
from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import FOLLOW, LEVELS, Thresholds, level_of
from ccd.presentation.evaluation import score_text
from ccd.presentation.thresholds import change_sentence, global_hint, held_out_line
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, column, row
from ccd_gui.widgets.chart_view import ChartView
from ccd_gui.widgets.strip import ThumbnailStrip
from ccd_gui.workspaces.thresholds.confusion_view import ConfusionView

NUDGE = 5
_MODES = ["Follows the global", "Has its own", "Switched off"]
# Key presses and turns of the wheel that follow one another so closely are one move.
_SECONDS_BETWEEN_MOVES = 0.8
# Past this many scores, judging them again after each move would slow the next drag.
_MOST_CELLS_JUDGED_AGAIN = 5_000_000


class ThresholdEditor(QWidget):
    """`concept` is None for the global threshold. During a drag the evaluator runs ahead of the project."""

    moved = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.evidence: Evidence
        self._held_out: Evaluation | None = None
        self._judging = session.background()
        self.concept: int | None = None
        self._curves: ConceptCurves | None = None
        self._is_moving = self._is_saving = False
        self._nudged_at = 0.0
        self.title = ShortLabel("heading", live=True)
        self.mode = QComboBox()
        self.mode.setAccessibleName("Whose threshold")
        self.mode.addItems(_MODES)
        self.locked = QCheckBox("Locked")
        self.locked.setToolTip("Automatic tuning leaves it alone")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.slider.setRange(1, LEVELS)
        self.slider.setSingleStep(NUDGE)
        self.slider.setPageStep(10 * NUDGE)
        self.slider.setAccessibleName("Threshold")
        self.box = QDoubleSpinBox(decimals=1, minimum=100 / LEVELS, maximum=100, singleStep=0.5, suffix="%")
        self.box.setKeyboardTracking(False)
        self.box.setAccessibleName("Threshold in percent")
        self.confusion = ConfusionView()
        self.held_out, self.overall, self.words = (ShortLabel(role, live=True) for role in ("", "muted", "heading"))
        self.charts = [ChartView(draggable=at < 3) for at in range(5)]
        self.flips = ThumbnailStrip(session, "Images that change", 64)
        self._lower_charts = column(row(*self.charts[2:]))

        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.addLayout(top := row(self.title, self.mode, self.locked))
        top.setStretch(0, 1)
        layout.addLayout(row(self.slider, self.box))
        for line in (self.confusion, self.held_out, self.overall):
            layout.addWidget(line)
        layout.addLayout(row(*self.charts[:2]), 5)
        layout.addWidget(self._lower_charts, 4)
        layout.addWidget(self.words)
        layout.addWidget(self.flips)

        for view in self.charts[:3]:
            view.plot.dragged.connect(lambda x: self.drag(level_of(x / 100)))
            view.plot.released.connect(self.release)
        self.slider.valueChanged.connect(lambda level: (self.drag if self.slider.isSliderDown() else self.step)(level))
        self.slider.sliderReleased.connect(self.release)
        self.box.valueChanged.connect(lambda value: self.step(level_of(value / 100)))
        self.mode.activated.connect(self.set_mode)
        self.locked.clicked.connect(self.set_locked)
        self.flips.clicked.connect(self.review_flips)

    @property
    def evaluator(self) -> ThresholdEvaluator:
        return self.evidence.evaluator

    @property
    def level(self) -> int:
        thresholds = self.evaluator.thresholds
        return (self.concept is not None and thresholds.rule(self.concept).level) or thresholds.overall

    @property
    def can_move(self) -> bool:
        return self.concept is None or self._curves is not None

    def take(self, evidence: Evidence, held_out: Evaluation) -> None:
        """`held_out` is of the evaluator's thresholds. Call `present` next."""
        assert self._session.run is not None
        self._judging.forget()
        self.evidence, self._held_out = evidence, held_out
        if self.evaluator.thresholds != self._session.run.thresholds:
            self.evaluator.move_to(self._session.run.thresholds)
            self._judge_again()

    def present(self, concept: int | None) -> None:
        self.concept, self._before, self._nudged_at = concept, self.evaluator.counts, 0
        self._draw()

    def follow_project(self) -> None:
        """After an undo, or new thresholds from anywhere else."""
        assert self._session.run is not None
        if not self._is_saving:
            self._before = self.evaluator.counts
            self.evaluator.move_to(self._session.run.thresholds)
            self._draw()
        self._judge_again()

    def _judge_again(self) -> None:
        self._show_held_out(None)
        if self.evaluator.evaluation_set.levels.size <= _MOST_CELLS_JUDGED_AGAIN:
            self._judging.run(partial(self.evidence.held_out, self.evaluator.thresholds), self._show_held_out)

    def _show_held_out(self, held_out: Evaluation | None) -> None:
        self._held_out = held_out
        if held_out:
            concept = None if self.concept is None else self.evidence.judge.project.concepts[self.concept]
            self.held_out.setText(held_out_line(held_out, concept))
        else:
            is_large = self.evaluator.evaluation_set.levels.size > _MOST_CELLS_JUDGED_AGAIN
            self.held_out.setText(
                "Held out: choose Sets… to judge the changed thresholds." if is_large else "Held out: …"
            )

    def drag(self, level: int) -> None:
        if not self._is_moving:
            self._is_moving, self._before = True, self.evaluator.counts
        self._judging.forget()
        self._show_held_out(None)
        self._move_to(self.evaluator.thresholds.moved(self.concept, level))

    def release(self, continues: bool = False) -> None:
        self._is_moving, self._is_saving = False, True
        is_saved = self._session.editor.set_thresholds(self.evaluator.thresholds, self.concept, continues)
        self._is_saving = False
        if not is_saved:
            self.follow_project()
        elif not self._judging.is_busy:
            self._judge_again()

    def step(self, level: int) -> None:
        continues = self._is_moving = time.monotonic() - self._nudged_at < _SECONDS_BETWEEN_MOVES
        self._nudged_at = time.monotonic()
        self.drag(min(max(level, 1), LEVELS))
        self.release(continues)

    def set_mode(self, mode: int) -> None:
        """An index into `_MODES`."""
        assert self.concept is not None
        thresholds = self.evaluator.thresholds
        self._set(
            thresholds.switched(self.concept, mode == 2) if mode else thresholds.with_rules({self.concept: FOLLOW})
        )

    def set_locked(self, locked: bool) -> None:
        assert self.concept is not None
        self._set(self.evaluator.thresholds.locked(self.concept, locked))

    def review_flips(self, first: int | None = None) -> None:
        self._session.selection.review_images("Changed by the threshold", self.flips.images, first)

    def _set(self, thresholds: Thresholds) -> None:
        self._before, self._nudged_at = self.evaluator.counts, 0
        self._move_to(thresholds)
        self.release()

    def _move_to(self, thresholds: Thresholds) -> None:
        self.evaluator.move_to(thresholds)
        self._show_numbers()

    def _draw(self) -> None:
        concept, evaluation_set = self.concept, self.evaluator.evaluation_set
        self._curves = ConceptCurves.of(evaluation_set, concept) if concept in evaluation_set.rows else None
        for view, chart in zip(self.charts, self.evidence.charts(concept) if self.can_move else [], strict=False):
            view.present(chart)
        for widget in (*self.charts[:2], self.slider, self.box, self.confusion, self.held_out):
            widget.setVisible(self.can_move)
        self.overall.setVisible(self.evidence.judge.aim is Aim.CHALLENGE)
        self._show_held_out(self._held_out)
        for part in (self._lower_charts, self.mode, self.locked):
            part.setVisible(self._curves is not None)
        entry = None if concept is None else self._session.project.concepts[concept]
        code = f"  ·  {entry.code}" if entry and entry.name else ""
        self.title.setText(entry.title + code if entry else "The global threshold")
        self._show_numbers()

    def _show_numbers(self) -> None:
        evaluator, change = self.evaluator, Change.between(self._before, self.evaluator.counts)
        for control in (self.slider, self.box):
            control.blockSignals(True)
        self.slider.setValue(self.level)
        self.box.setValue(100 * self.level / LEVELS)
        for control in (self.slider, self.box):
            control.blockSignals(False)
        markers = global_markers(self.level)
        hint = "Drag a line, or press ← or →, to see what changes."
        if self.concept is None:
            self.confusion.present(self.evidence.pooled_confusion(), "All concepts")
            hint = global_hint(evaluator)
        elif self._curves is None:
            hint = "The run does not model this concept. Label more of it, and train again."
        else:
            rule, level = evaluator.thresholds.rule(self.concept), evaluator.thresholds.level(self.concept)
            self.mode.setCurrentIndex(2 if rule.off else rule.level is not None)
            self.locked.setChecked(rule.locked)
            self.locked.setEnabled(not rule.off)
            self.confusion.present(self.evidence.confusion(self.concept))
            markers = self._curves.markers(level)
        for view, marker in zip(self.charts, markers, strict=False):
            view.plot.set_marker(marker)
        has_moved = evaluator.counts is not self._before
        if self.evidence.judge.aim is Aim.CHALLENGE:
            moved = f", {change.f1:+.4f} by this move" if has_moved else ""
            self.overall.setText(f"Overall F1 on these images {score_text(self.evidence.mean_f1(), 4)}{moved}")
        self.words.setText(change_sentence(change) if has_moved else hint)
        self.flips.present(evaluator.evaluation_set.images[change.flipped], partial(self._caption, change))
        self.moved.emit()

    def _caption(self, change: Change, at: int) -> str:
        cells = self.evaluator.evaluation_set
        if self.concept not in cells.rows or self.evidence.judge.aim is Aim.CHALLENGE:
            return f"F1 {change.f1_changes[at]:+.2f}"
        return "has it" if change.flipped[at] in cells.positives(cells.rows[self.concept]) else "does not"
