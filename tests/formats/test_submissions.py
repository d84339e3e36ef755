import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ccd.formats.editions import DEFAULT_EDITION, EDITIONS
from ccd.formats.submissions import SubmissionFile, find_problems, render
from tests.support import SHARED, needs_shared, write_files

ROCO = SHARED / "labels" / "rocov2"


@needs_shared
def test_the_organisers_figures_are_reproduced(ccd, tmp_path):
    truth, manual = ROCO / "valid_concepts.csv", ROCO / "valid_concepts_manual.csv"
    ids = [line.split(",")[0] for line in truth.read_text().splitlines()[1:]]
    (tmp_path / "constant.csv").write_bytes(render(((i, ["C0040405", "C1306645"]) for i in ids), DEFAULT_EDITION))
    for submission, expected in [
        (tmp_path / "constant.csv", (0.25013009366553957, 0.3895027624309184)),
        (manual, (0.6243122634540094, 1.0)),
    ]:
        result = ccd("score", submission, truth, "--manual", manual)
        assert (result["f1"], result["secondary_f1"]) == pytest.approx(expected, abs=1e-9)


@needs_shared
@pytest.mark.parametrize(("name", "edition"), [("2019.tsv", "imageclef-2019"), ("2024.csv", "imageclef-2024")])
def test_real_runs_pass_as_their_edition_and_not_as_the_newest(ccd, name, edition):
    path = SHARED / "labels" / "submissions" / name
    assert ccd("check", path, "--format", edition)["valid"]
    assert f"valid with --format {edition}" in ccd("check", path, fails=True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("imageclef-2017", "a\tC1,C2\nb\t\n"),
        ("imageclef-2018", "a\tC1;C2\nb\t\n"),
        ("imageclef-2019", "a\tC1;C2\nb\t\n"),
        ("imageclef-2022", "a|C1;C2\nb|\n"),
        ("imageclef-2024", "a,C1;C2\nb,\n"),
        ("imageclef-2026", "ID,CUIs\na,C1;C2\nb,\n"),
    ],
)
def test_each_layout(name, expected):
    assert render([("a", ["C1", "C2"]), ("b", [])], EDITIONS[name]) == expected.encode()


@given(st.sampled_from(list(EDITIONS.values())), st.lists(st.sets(st.integers(0, 9999), max_size=8), min_size=1))
def test_what_is_rendered_passes_the_check(edition, lists):
    rows = [(f"x_{at}", [f"C{number}" for number in numbers]) for at, numbers in enumerate(lists)]
    assert find_problems(SubmissionFile(render(rows, edition)), edition, [image for image, _ in rows]) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\ufeffID,CUIs\nx_2,C1\nx_10,\n", "byte-order mark"),
        ("x_2,C1\nx_10,\n", "header"),
        ("id,cuis\nx_2,C1\nx_10,\n", "header"),
        ("ID,CUIs\nx_2,C1\n\nx_10,\n", "Line 3: the line is blank"),
        ("ID,CUIs\nx_2, C1\nx_10,\n", "spaces"),
        ("ID,CUIs\nx_2,C1;\nx_10,\n", "stray"),
        ("ID,CUIs\nx_2,C1;C1\nx_10,\n", "only once"),
        ("ID,CUIs\nx_2,c1\nx_10,\n", "not a CUI"),
        ("ID,CUIs\nx_2,C1\nx_10\n", "must follow the id"),
        ("ID,CUIs\nx_10,C1\nx_2,\n", "order"),
        ("ID,CUIs\nx_2,C1\n", "No row for 1 id: x_10"),
        ("ID,CUIs\nx_2,C1\nx_10,\nx_11,\n", "unknown id: x_11"),
        ("ID,CUIs\nx_2,C1\nx_2,C1\nx_10,\n", "repeated: x_2"),
        (f"ID,CUIs\nx_2,{';'.join(f'C{n}' for n in range(101))}\nx_10,\n", "101 concepts"),
    ],
)
def test_each_fault_is_named(text, cause):
    (problem,) = find_problems(SubmissionFile(text.encode()), DEFAULT_EDITION, ["x_2", "x_10"])
    assert cause in problem


def test_a_zip_must_hold_the_one_file(ccd, tmp_path):
    with zipfile.ZipFile(tmp_path / "run.zip", "w") as archive:
        archive.writestr("run.csv", "ID,CUIs\na,C1\n")
    assert "only submission.csv" in ccd("check", tmp_path / "run.zip", fails=True)


@pytest.mark.parametrize(
    ("submission", "options", "f1"),
    [
        ("a,c1\nb,\n", [], (2 / 3 + 1) / 2),
        ("a,C1;C2;\nb,C1\n", [], (4 / 5 + 0) / 2),
        ("a|C1;C2\nb|C3\n", [], 1 / 2),
        ("a\tC1;C2\nb\tC3\n", [], 1),
        ("a\tC1;C2\nb\tC3\n", ["--format", "imageclef-2026"], 1 / 2),
        ("ID,CUIs\na,\nb,\n", [], 1 / 2),
    ],
)
def test_scoring_rules(ccd, tmp_path, submission, options, f1):
    write_files(tmp_path, tables={"run.csv": submission, "truth.csv": "ID,CUIs\na,C1;C2\nb,\n"})
    assert ccd("score", tmp_path / "run.csv", tmp_path / "truth.csv", *options)["f1"] == pytest.approx(f1)


def test_an_incomplete_submission_gets_no_score(ccd, tmp_path):
    write_files(tmp_path, tables={"run.csv": "a,C1\n", "truth.csv": "a,C1\nb,C2\n"})
    assert "No row for 1 id: b" in ccd("score", tmp_path / "run.csv", tmp_path / "truth.csv", fails=True)
