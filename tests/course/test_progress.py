import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import workbench as wb
from workbench.course.progress import record_pass

VERSION_1 = '{"version": 1, "passed": {"deal-the-rows": "2027-01-02T10:00:00+00:00"}}'


@pytest.fixture
def record(tmp_path, monkeypatch):
    (tmp_path / "00-map.ipynb").touch()
    monkeypatch.chdir(tmp_path)
    return tmp_path / "progress.json"


def test_only_a_pass_is_recorded_and_earlier_ones_stay(record):
    record.write_text(VERSION_1)
    exercise = wb.exercise("predict-a-vector")
    exercise.check([0, 0, 0, 0])
    assert wb.progress().passed == {"deal-the-rows"}
    exercise.check([0, 2, 4, 6])
    exercise.check([0, 0, 0, 0])
    assert wb.progress().passed == {"deal-the-rows", "predict-a-vector"}
    assert json.loads(record.read_text())["version"] == 1
    assert repr(wb.progress()).startswith("You have passed 2 of")


def test_nothing_is_written_outside_a_course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert wb.exercise("predict-a-vector").check([0, 2, 4, 6]).passed
    assert not list(tmp_path.iterdir())


def test_passes_at_the_same_time_are_all_kept(record):
    names = {f"exercise-{number}" for number in range(32)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(record_pass, names))
    assert wb.progress().passed == names


@pytest.mark.parametrize(("text", "cause"), [("{", "damaged"), ('{"version": 2}', "newer")])
def test_a_record_that_cannot_be_read_is_kept_and_named(record, text, cause):
    record.write_text(text)
    attempt = wb.exercise("predict-a-vector").check([0, 2, 4, 6])
    assert attempt.passed and cause in attempt.message and record.read_text() == text
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.progress()
