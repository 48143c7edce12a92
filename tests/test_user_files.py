import os
import resource

import pytest

import workbench as wb
from tests.support import CASES
from workbench.user_files import protect_input, write_output

WRONG = (CASES / "wrong" / "transposed-read-base-offset.mlir").read_text()
WRITERS = {
    "text": lambda trace, path: write_output(path, trace[1].text),
}


@pytest.mark.parametrize("link", [None, os.symlink, os.link, os.rename])
@pytest.mark.parametrize("writer", WRITERS)
def test_no_output_replaces_an_input(writer, link, tmp_path):
    (path := tmp_path / "input.svg").write_text(WRONG)
    trace = wb.load(path).lower("convert-vector-to-xegpu")
    if link:
        link(path, path := tmp_path / "other.svg")
    with pytest.raises(wb.WorkbenchError, match="was read as input"):
        WRITERS[writer](trace, path)
    assert path.read_text() == WRONG and not list(tmp_path.glob(".*"))


def test_an_input_stays_protected_after_an_editor_replaces_it(tmp_path):
    (path := tmp_path / "a.mlir").write_text(WRONG)
    with path.open() as file:
        wb.load(file)
    (tmp_path / "saved").write_text("edited")
    (tmp_path / "saved").replace(path)
    with pytest.raises(wb.WorkbenchError, match="was read as input"):
        write_output(path, "lost")
    assert path.read_text() == "edited"


def test_an_input_may_be_given_what_it_holds_and_its_name_is_free_once_it_is_deleted(tmp_path):
    write_output(path := tmp_path / "a", "first")
    protect_input(path)
    write_output(path, "first")
    path.unlink()
    write_output(path, "second")
    write_output(path, "third")
    assert path.read_text() == "third"


def test_an_output_keeps_its_link_and_its_permissions(tmp_path):
    (path := tmp_path / "private").touch(mode=0o600)
    (link := tmp_path / "link").symlink_to(path)
    write_output(link, b"new")
    assert link.is_symlink() and (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_write_that_runs_out_of_room_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "page").write_text("earlier")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, before[1]))
    try:
        with pytest.raises(wb.WorkbenchError, match=r"Cannot write .*page"):
            write_output(path, bytes(2**21))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["earlier"]
