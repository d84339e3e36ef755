"""One threshold with its curves, and what moving it does."""

import time
from dataclasses import replace

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QSlider, QVBoxLayout, QWidget

from ccd.analysis.tuning.curves import FEWEST_POSITIVES_TO_JUDGE, ConceptCurves, global_markers, marked_charts
from ccd.base.text import counted
from ccd.domain.threshold_evaluator import Change, ThresholdEvaluator
from ccd.domain.thresholds import FOLLOW, LEVELS, Rule, Thresholds, level_of
from ccd_gui.state.session import Session
from ccd_gui.widgets.basic import ShortLabel, column, row
from ccd_gui.widgets.chart_view import ChartView
from ccd_gui.widgets.strip import ThumbnailStrip

NUDGE = 5
_MODES = ["Follows the global", "Has its own", "Switched off"]
# Key presses and turns of the wheel that follow one another so closely are one move.
_SECONDS_BETWEEN_MOVES = 0.8


class ThresholdEditor(QWidget):
    """`concept` is None for the global threshold. During a drag the ledger runs ahead of the project."""

    moved = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.evaluator: ThresholdEvaluator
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
        self.figures, self.overall, self.words = (ShortLabel(role, live=True) for role in ("muted", "", "heading"))
        self.charts = [ChartView(draggable=at < 3) for at in range(5)]
        self.flips = ThumbnailStrip(session, "Images that change", 64)
        self._lower_charts = column(row(*self.charts[2:]))

        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        layout.addLayout(top := row(self.title, self.mode, self.locked))
        top.setStretch(0, 1)
        layout.addLayout(row(self.slider, self.box))
        for line in (self.figures, self.overall):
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
    def level(self) -> int:
        thresholds = self.evaluator.thresholds
        return (self.concept is not None and thresholds.rule(self.concept).level) or thresholds.overall

    @property
    def can_move(self) -> bool:
        return self.concept is None or self._curves is not None

    def present(self, evaluator: ThresholdEvaluator, concept: int | None) -> None:
        self.evaluator, self.concept, self._before, self._nudged_at = evaluator, concept, evaluator.counts, 0
        self._draw()

    def follow_project(self) -> None:
        """After an undo, or new thresholds from anywhere else."""
        assert self._session.run is not None
        if not self._is_saving:
            self._before = self.evaluator.counts
            self.evaluator.move_to(self._session.run.thresholds)
            self._draw()

    def drag(self, level: int) -> None:
        if not self._is_moving:
            self._is_moving, self._before = True, self.evaluator.counts
        self._move_to(self.evaluator.thresholds.moved(self.concept, level))

    def release(self, continues: bool = False) -> None:
        self._is_moving, self._is_saving = False, True
        is_saved = self._session.editor.set_thresholds(self.evaluator.thresholds, self.concept, continues)
        self._is_saving = False
        if not is_saved:
            self.follow_project()

    def step(self, level: int) -> None:
        continues = self._is_moving = time.monotonic() - self._nudged_at < _SECONDS_BETWEEN_MOVES
        self._nudged_at = time.monotonic()
        self.drag(min(max(level, 1), LEVELS))
        self.release(continues)

    def set_mode(self, mode: int) -> None:
        """An own threshold outlasts being switched off."""
        assert self.concept is not None
        rule = self.evaluator.thresholds.rule(self.concept)
        self._set_rule([FOLLOW, replace(rule, level=self.level, off=False), replace(rule, off=True)][mode])

    def set_locked(self, locked: bool) -> None:
        self._set_rule(Rule(self.level, locked))

    def review_flips(self, first: int | None = None) -> None:
        self._session.selection.review_images("Changed by the threshold", self.flips.images, first)

    def _set_rule(self, rule: Rule) -> None:
        assert self.concept is not None
        self._before, self._nudged_at = self.evaluator.counts, 0
        self._move_to(self.evaluator.thresholds.with_rules({self.concept: rule}))
        self.release()

    def _move_to(self, thresholds: Thresholds) -> None:
        self.evaluator.move_to(thresholds)
        self._show_numbers()

    def _draw(self) -> None:
        concept, evaluation_set = self.concept, self.evaluator.evaluation_set
        self._curves = ConceptCurves.of(evaluation_set, concept) if concept in evaluation_set.rows else None
        for view, chart in zip(
            self.charts, marked_charts(self.evaluator, concept) if self.can_move else [], strict=False
        ):
            view.present(chart)
        for widget in (*self.charts[:2], self.slider, self.box):
            widget.setVisible(self.can_move)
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
        if self.concept is None:
            self.figures.setText("It holds for every concept that has no threshold of its own.")
        elif self._curves is None:
            self.figures.setText("The run does not model this concept. Label more of it, and train again.")
        else:
            rule, level = evaluator.thresholds.rule(self.concept), evaluator.thresholds.level(self.concept)
            self.mode.setCurrentIndex(2 if rule.off else rule.level is not None)
            self.locked.setChecked(rule.locked)
            self.locked.setEnabled(not rule.off)
            self.figures.setText(_concept_figures(self._curves, level))
            markers = self._curves.markers(level)
        for view, marker in zip(self.charts, markers, strict=False):
            view.plot.set_marker(marker)
        counts, has_moved = evaluator.counts, evaluator.counts is not self._before
        self.overall.setText(
            f"Overall F1 {evaluator.f1:.4f}{f' ({change.f1:+.4f})' if has_moved else ''}  ·  precision"
            f" {counts.precision().mean():.3f}  ·  recall {counts.recall().mean():.3f}"
        )
        hint = "Drag a line, or press ← or →, to see what changes." if self.can_move else ""
        self.words.setText(change.in_words() if has_moved else hint)
        self.flips.present(
            evaluator.evaluation_set.images[change.flipped], lambda at: f"F1 {change.f1_changes[at]:+.2f}"
        )
        self.moved.emit()


def _concept_figures(curves: ConceptCurves, level: int) -> str:
    positives, (low, high) = int(curves.hits[0]), curves.f1_interval
    found = (
        f"Finds {curves.hits[level]:,} of {positives:,}, with {counted(int(curves.false_alarms[level]), 'false alarm')}"
    )
    if positives < FEWEST_POSITIVES_TO_JUDGE:
        return f"{found}  ·  too few positives to judge"
    return f"{found}  ·  F1 {curves.f1[level]:.2f} (95% interval {low[level]:.2f} to {high[level]:.2f})"
