import numpy as np
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest

from ccd_gui.widgets.job_strip import JobRow
from tests.support import add_run


def set_up(user, name, **changes):
    user.choose("Go to Detectors")
    space = user.window.tabs.workspace("Detectors")
    (item,) = space.catalogue.findItems(name, Qt.MatchFlag.MatchExactly)
    space.catalogue.setCurrentItem(item)
    for key, text in changes.items():
        editor = space.form.editors[f"features.1.{key}"]
        editor.selectAll()
        QTest.keyClicks(editor, str(text))
    return space


def test_train_crash_resume_stop_and_go_on_with_the_queue(start, project):
    user = start(project.folder)
    space = set_up(user, "cnn-b-64", size="huge")
    assert "size=huge cannot be used" in space.outlook.text()
    assert not space.train_button.isEnabled()
    set_up(user, "cnn-b-64", size=16, epochs=1000)
    user.click(space.train_button)
    set_up(user, "cedd").form.editors["head"].textActivated.emit("ridge")
    user.click(space.train_button)
    user.wait(lambda: len(user.session.training.job.history) >= 2)
    assert space.monitor.f1.isVisible()
    user.session.training.job.process.kill()
    user.wait_for_jobs()
    assert "Resume training" in user.message
    user.window.close()

    user = start(project.folder)
    assert "2 detectors to go" in user.message
    user.choose("Resume training")
    job = user.session.training.job
    user.wait(user.dialog(JobRow).stop.isVisible)
    assert job.notices[0].startswith("Resuming the network")
    user.click(user.dialog(JobRow).stop)
    user.settle()
    network, cedd = project.runs.records()
    assert 2 <= len(network.epochs) < 1000
    assert cedd.recipe["head"]["kind"] == "ridge"
    assert project.settings.get("queue") == []


def test_two_runs_are_compared_and_their_differences_open_in_review(start, project, tmp_path):
    right = project.truth().present.toarray() * 0.9
    spoilt = np.flatnonzero(project.images.in_split("valid"))[:20]
    add_run(project, right)
    right[spoilt] = 0
    add_run(project, right)
    user = start(project.folder)
    runs = user.go_to("Detectors").runs
    for at, modifier in ((1, Qt.KeyboardModifier.NoModifier), (0, Qt.KeyboardModifier.ControlModifier)):
        place = runs.table.visualRect(runs.table.model().index(at, 0)).center()
        QTest.mouseClick(runs.table.viewport(), Qt.MouseButton.LeftButton, modifier, place)
    user.settle()
    assert runs.verdict.text().startswith("1-given is better")
    user.will_save_as(tmp_path / "runs.md")
    user.choose("Export the table of runs…")
    user.settle()
    assert "| 2-given | 0.500 |" in (tmp_path / "runs.md").read_text()
    user.click(runs.differences_button)
    assert user.review.isVisible()
    assert user.session.selection.images.tolist() == spoilt.tolist()


def test_saving_a_head_with_image_features_asks_first(start, ccd, project, tmp_path):
    ccd("train", project.folder, "--detector", "cedd", "--set", "head=knn")
    user = start(project.folder)
    user.go_to("Detectors")
    user.will_answer("Cancel")
    user.choose("Save this run as a file…")
    assert "keeps a feature vector for each training image" in user.question
    assert not user.session.jobs.running
