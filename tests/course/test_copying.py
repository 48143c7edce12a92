import json
from hashlib import sha256

import pytest

import workbench as wb
from workbench.course import copying
from workbench.course.copying import copy_course, offered_lessons

MAP, LESSON, BESIDE = "00-map.ipynb", "01-first.ipynb", "01-first.new.ipynb"


@pytest.fixture
def mine(tmp_path):
    return tmp_path / "mine"


@pytest.fixture
def release(tmp_path, mine, monkeypatch):
    """Ships a lesson with that text, copies the course, and gives what the learner then has."""
    monkeypatch.setattr(copying, "NOTEBOOKS", tmp_path)
    (tmp_path / MAP).write_text("map")

    def ship(text):
        (tmp_path / LESSON).write_text(text)
        copy_course(mine)
        return {path.name: path.read_text() for path in mine.glob("01*")}

    return ship


def test_an_untouched_lesson_is_replaced_and_a_deleted_one_returns(release, mine):
    assert release("one") == {LESSON: "one"}
    assert release("two") == {LESSON: "two"}
    (mine / LESSON).unlink()
    assert release("two") == {LESSON: "two"}


def test_a_changed_lesson_is_offered_beside_an_edited_one(release, mine):
    release("one")
    (mine / LESSON).write_text("one ")
    assert release("one") == {LESSON: "one "} and offered_lessons(mine) == []
    assert release("two") == {LESSON: "one ", BESIDE: "two"} and offered_lessons(mine) == [BESIDE]
    assert release("three") == {LESSON: "one ", BESIDE: "three"}
    (mine / BESIDE).write_text("edited")
    assert release("three") == {LESSON: "one ", BESIDE: "edited"}
    assert release("four") == {LESSON: "one ", BESIDE: "edited", "01-first.new2.ipynb": "four"}


def test_an_offer_that_was_deleted_is_not_made_again(release, mine):
    release("one")
    (mine / LESSON).write_text("edited")
    release("two")
    (mine / BESIDE).unlink()
    assert release("two") == {LESSON: "edited"}


@pytest.mark.parametrize(
    ("had", "has"), [("old", {LESSON: "new"}), ("edited", {LESSON: "edited", BESIDE: "new"})]
)
def test_a_copy_from_before_the_record_is_told_by_its_digest(release, mine, monkeypatch, had, has):
    monkeypatch.setattr(copying, "_unrecorded_digests", lambda: [sha256(b"old").hexdigest()])
    mine.mkdir()
    (mine / LESSON).write_text(had)
    assert release("new") == has


def test_a_link_is_never_written_through(release, mine, tmp_path):
    release("one")
    (mine / LESSON).rename(tmp_path / "elsewhere")
    (mine / LESSON).symlink_to(tmp_path / "elsewhere")
    assert release("two") == {LESSON: "one", BESIDE: "two"}


def test_the_newest_map_is_opened(release, mine, tmp_path):
    release("one")
    (mine / MAP).write_text("run and saved")
    assert copy_course(mine) == mine / MAP
    (tmp_path / MAP).write_text("another map")
    assert copy_course(mine).read_text() == "another map"


def test_a_record_from_a_newer_release_changes_nothing(release, mine):
    release("one")
    (mine / ".copied.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(wb.WorkbenchError, match="newer"):
        release("two")
    assert (mine / LESSON).read_text() == "one"
