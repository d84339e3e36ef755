from PySide6.QtTest import QTest

from tests.models.plugins import example_site, use_plugins  # noqa: F401
from tests.support import best_constant_f1


def test_a_plugins_extractor_is_chosen_in_the_form_and_trained(start, project, example_site, use_plugins):  # noqa: F811
    use_plugins(example_site)
    user = start(project.folder)
    space = user.go_to("Detectors")
    assert "thumbnail" in [space.catalogue.item(row).text() for row in range(space.catalogue.count())]
    assert space.form.editors["head"].findText("balanced") >= 0
    choice = space.form.editors["features"]
    choice.textActivated.emit(choice.itemText(choice.findText("thumbnail")))
    side = space.form.editors["features.1.side"]
    side.selectAll()
    QTest.keyClicks(side, "8")
    user.click(space.train_button)
    user.wait(project.runs.records)
    user.settle()
    (record,) = project.runs.records()
    assert (record.detector, record.recipe["features"]) == ("default-thumbnail", [{"kind": "thumbnail", "side": 8}])
    assert record.f1 > best_constant_f1(project) + 0.1
