import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from ccd.domain.aim import Aim, aim_of
from ccd.domain.thresholds import Rule, Thresholds
from ccd_gui.workspaces.thresholds.sets_dialog import SetsDialog
from ccd_gui.workspaces.thresholds.tune_dialog import TuneDialog
from tests.support import add_noisy_run


@pytest.fixture
def user(start, project):
    add_noisy_run(project)
    user = start(project.folder)
    user.space = user.go_to("Thresholds")
    user.press("Ctrl+F")
    user.type("head ct")
    user.press("Return")
    return user


def test_a_drag_tells_its_consequences_reaches_review_and_is_one_step(user, project):
    editor, plot = user.space.editor, user.space.editor.charts[0].plot
    plot.grab()
    QTest.mousePress(plot.viewport(), Qt.MouseButton.LeftButton, pos=plot.pixel_of(50, 0.5).toPoint())
    for x in (60, 45, 30):
        QTest.mouseMove(plot.viewport(), plot.pixel_of(x, 0.5).toPoint())
    level = editor.level
    assert level == pytest.approx(300, abs=5)
    scores, present = project.runs.load().scores.values[16:, 1], project.truth().present.toarray()[16:, 1]
    flipped = (scores >= np.float32(level / 1000)) & (scores < 0.5)
    expected = f"{(flipped & ~present).sum()} more false alarms, {(flipped & present).sum()} fewer misses"
    assert editor.words.text().startswith(expected)
    QTest.mouseRelease(plot.viewport(), Qt.MouseButton.LeftButton)
    assert project.runs.load().thresholds == Thresholds(500, {1: Rule(level)})

    user.click(editor.flips)
    assert sorted(user.session.selection.images) == (16 + np.flatnonzero(flipped)).tolist()
    assert next(view.suggested for view in user.panel.rows.views if view.title == "Head CT")
    user.press("Ctrl+Z")
    assert (editor.isVisible(), editor.level, user.session.editor.history.can_undo) == (True, 500, False)
    assert project.runs.load().thresholds == Thresholds(500)


def test_keys_and_typing_move_lock_and_switch_off(user, project):
    user.press("Right", "Right", "Ctrl+L")
    assert project.runs.load().thresholds.rules == {1: Rule(510, locked=True)}
    user.press("Ctrl+Del", "Ctrl+G")
    user.space.editor.box.setFocus()
    user.space.editor.box.selectAll()
    user.type("35")
    user.press("Return")
    assert project.runs.load().thresholds == Thresholds(350, {1: Rule(510, locked=True, off=True)}, True)


def test_tuning_waits_for_apply_and_a_saved_set_comes_back(user, project):
    user.press("Left")
    mine = user.session.run.thresholds
    user.choose("Sets of thresholds…")
    sets = user.dialog(SetsDialog)
    sets.name.setText("Mine")
    user.click(sets.save_button)
    sets.accept()
    user.choose("Tune…")
    user.wait_for_jobs()
    tuning = user.dialog(TuneDialog)
    assert "held out" in tuning.outcome.text()
    assert project.runs.load().thresholds == mine
    user.click(tuning.apply_button)
    assert project.runs.load().thresholds == tuning.proposed != mine
    user.choose("Sets of thresholds…")
    user.settle()
    sets = user.dialog(SetsDialog)
    sets.table.selectRow(1)
    user.click(sets.use_button)
    assert project.runs.load().thresholds == mine


def test_a_hidden_workspace_cannot_write_an_older_runs_thresholds(user, project):
    user.press("Left")
    user.go_to("Review")
    add_noisy_run(project)
    user.session.refresh()
    user.settle()
    with pytest.raises(AssertionError):
        user.choose("Raise the threshold")
    assert project.runs.load().thresholds == Thresholds(500)


def test_changing_the_aim_retunes_keeps_ones_own_and_is_undone_whole(user, project):
    user.press("Left")
    mine = user.session.run.thresholds
    user.choose("Aim for findings")
    user.wait(lambda: user.space.evidence and user.space.evidence.judge.aim is Aim.FINDINGS)
    user.settle()
    retuned = project.runs.load().thresholds
    assert (aim_of(project), user.space.aim.choice.currentText()) == (Aim.FINDINGS, "Findings")
    assert user.space.aim.choice.isEnabled()
    assert retuned.rule(1) == mine.rule(1) and any(rule.tuned for rule in retuned.rules.values())

    suggested = project.runs.load().scores.values[16:, 1] >= np.float32(0.495)
    present = project.truth().present.toarray()[16:, 1]
    shown = user.space.editor.confusion.text()
    assert f"{(suggested & present).sum()} found" in shown and f"{(~suggested & ~present).sum()} cleared" in shown
    assert f"Specificity {(~suggested[~present]).mean():.0%}" in shown
    assert user.space.editor.held_out.text().startswith("Held out: sensitivity")

    user.press("Ctrl+Z")
    user.settle()
    assert (aim_of(project), project.runs.load().thresholds) == (Aim.CHALLENGE, mine)
    assert user.space.aim.choice.currentText() == "Challenge" and user.space.aim.choice.isEnabled()
