import pandas as pd
import pytest

from ccd_gui.dialogs.export import ExportDialog
from tests.support import add_noisy_run, add_run


@pytest.mark.parametrize(("name", "column"), [("scores", "cyst"), ("labels", "cyst"), ("cases", "patient")])
def test_tables_are_in_the_file_menu(reader, tmp_path, name, column):
    reader.will_save_as(tmp_path / "out.csv")
    reader.choose(f"Export {name}…")
    reader.wait_for_jobs()
    table = pd.read_csv(tmp_path / "out.csv")
    assert len(table) == 5 and column in table and "Wrote 5 images" in reader.message


def test_export_names_a_better_run_and_offers_it(start, ccd, project, tmp_path):
    better, worse = add_noisy_run(project).record.run, add_run(project, 0.9).record.run
    done = ccd("export", project.folder, tmp_path / "worse.csv")
    assert done["better_run"] == better and f"{better} is better than {worse}" in done["notes"][0]
    assert ccd("export", project.folder, tmp_path / "better.csv", "--run", better)["notes"] == []

    user = start(project.folder)
    user.choose("Export submission…")
    dialog = user.dialog(ExportDialog)
    user.wait(dialog.warning.isVisible)
    assert f"{better} is better than {worse}" in dialog.warning.text() and dialog.run == worse
    dialog.use_better.click()
    user.will_save_as(tmp_path / "window.csv")
    user.click(dialog.export_button)
    user.wait_for_jobs()
    assert (tmp_path / "window.csv").read_text() == (tmp_path / "better.csv").read_text()
