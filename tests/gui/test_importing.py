from ccd.domain.aim import aim_of
from ccd_gui.dialogs.grouping import GroupingDialog
from ccd_gui.dialogs.label_file import LabelFileDialog
from ccd_gui.dialogs.new_project import NewProjectDialog
from ccd_gui.shell import updating
from tests.support import make_project, write_files

IMAGES = [f"{name}-{at}.png" for name in ("ann", "bob") for at in range(2)]


def test_the_dialog_says_that_no_patients_were_found_and_takes_a_pattern_and_an_aim(start, tmp_path):
    user = start()
    user.window.opening.open(write_files(tmp_path / "scans" / "source", IMAGES))
    dialog = user.dialog(NewProjectDialog)
    user.wait(dialog.create_button.isEnabled)
    assert "No patients were found" in dialog.patients.text()
    dialog.grouping.way.setCurrentText("A pattern in the path")
    user.wait(lambda: "in no path" in dialog.problem.text())
    assert not dialog.create_button.isEnabled()
    user.qtbot.keyClicks(dialog.grouping.pattern, "{patient}-*")
    user.wait(dialog.create_button.isEnabled)
    assert "2 patients with 4 images" in dialog.patients.text()
    dialog.aim.setCurrentIndex(dialog.aim.findData("challenge"))
    user.click(dialog.create_button)
    user.wait(lambda: user.session.is_open)
    assert (user.session.project.groups().tolist(), aim_of(user.session.project)) == ([0, 0, 2, 2], "challenge")


def test_an_open_project_is_regrouped_and_takes_a_table_of_splits(start, tmp_path, monkeypatch):
    make_project(tmp_path, IMAGES).close()
    user = start(tmp_path / "project")
    updating.group_patients(user.window, user.session)
    dialog = user.dialog(GroupingDialog)
    dialog.choice.way.setCurrentText("A pattern in the path")
    user.qtbot.keyClicks(dialog.choice.pattern, "{patient}-*")
    user.wait(lambda: "2 patients: ann, bob" in dialog.outcome.text())
    user.click(dialog.use_button)
    user.wait(lambda: "2 patients" in user.message)

    table = write_files(tmp_path, [], {"splits.csv": "ID,split\nbob-0,test"}) / "splits.csv"
    monkeypatch.setattr(updating, "choose_file", lambda *arguments: table)
    updating.import_labels(user.window, user.session)
    preview = user.dialog(LabelFileDialog)
    user.wait(preview.use_button.isEnabled)
    user.click(preview.use_button)
    user.wait(lambda: "2 images moved" in user.message)
    user.wait(lambda: user.session.project.images.splits.tolist() == ["train", "train", "test", "test"])
