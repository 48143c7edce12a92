import csv
import json
import shutil

import nbformat
from nbformat.v4 import new_code_cell, new_notebook, new_output

from workbench.cli import main
from workbench.course.lessons import NOTEBOOKS

RIGHT = 'wb.exercise("predict-a-vector").check([0, 2, 4, 6])'
WRONG = 'wb.exercise("predict-a-vector").check([0, 0, 0, 0])'


def hand_in(path, *cells):
    path.parent.mkdir(parents=True, exist_ok=True)
    claim = [new_output("display_data", {"text/plain": "Right: trust me."})]
    nbformat.write(new_notebook(cells=[new_code_cell(each, outputs=claim) for each in cells]), path)


def test_a_class_is_graded_by_what_its_cells_do(tmp_path, capsys):
    folder, notes = tmp_path / "class", tmp_path / "notes.txt"
    notes.write_text("kept")
    hand_in(folder / "right" / "mlir-course" / "01-reading-ir.ipynb", RIGHT)
    hand_in(folder / "=flat-01-reading-ir.ipynb", RIGHT)
    hand_in(folder / "claims" / "01-reading-ir.ipynb", WRONG)
    hand_in(folder / "claims" / ".ipynb_checkpoints" / "01-reading-ir-checkpoint.ipynb", RIGHT)
    (folder / "claims" / "progress.json").write_text(
        json.dumps({"version": 1, "passed": {"predict-a-vector": ""}})
    )
    (folder / "claims" / "broken.ipynb").write_text("{\n oops")
    hand_in(folder / "careless" / "a.ipynb", f"open({str(notes)!r}, 'w')", "1 / 0", RIGHT)
    (folder / "untouched").mkdir()
    shutil.copy(NOTEBOOKS / "01-reading-ir.ipynb", folder / "untouched")

    assert main(["grade", str(folder), "--csv", str(tmp_path / "marks.csv")]) == 0
    table, problems = capsys.readouterr()
    totals = {row.split()[0]: row.split()[-1] for row in table.splitlines()[2:]}
    assert totals == {"=flat": "1", "careless": "1", "claims": "0", "right": "1", "untouched": "0"}
    assert notes.read_text() == "kept"
    assert "broken.ipynb:2: not a notebook" in problems
    assert "a.ipynb: code cell 2 raised ZeroDivisionError" in problems
    rows = csv.DictReader((tmp_path / "marks.csv").read_text().splitlines())
    assert [row["learner"] for row in rows if row["predict-a-vector"] == "1"] == [
        "'=flat",
        "careless",
        "right",
    ]


def test_an_endless_cell_is_interrupted(tmp_path, capsys):
    hand_in(tmp_path / "a" / "a.ipynb", "while True: 'exercise('", "1 / 0")
    main(["grade", str(tmp_path), "--timeout", "2", "--json"])
    (graded,) = json.loads(capsys.readouterr().out)["learners"]
    assert "code cell 1 ran for over 2 s" in graded["problems"][0]
    assert "code cell 2 raised" in graded["problems"][1]


def test_a_folder_with_no_notebook_is_refused(tmp_path, capsys):
    assert main(["grade", str(tmp_path)]) == 2
    assert "no notebook" in capsys.readouterr().err
