import bz2
import gzip
import lzma
from functools import cache

import pytest

import workbench as wb
from tests.lowering.programs import SUMS, matmul, mlir_opt

PREFIXES = {
    "GitHub Actions": lambda n: f"2027-01-02T16:40:{n % 60:02}.{n * 7919:07}Z ",
    "gh run view": lambda n: f"build (3.11)\tRun tests\t2027-01-02T16:40:01.{n}Z ",
    "Jenkins": lambda n: f"[2027-01-02T16:40:01.{n:03}Z] ",
    "GitLab": lambda n: f"2027-01-02T16:40:01.{n:06}Z 01{'OE'[n % 2]} ",
    "seconds": lambda n: f"[{n / 7:8.3f}] ",
    "midnight": lambda n: "Jan 31 23:59:59 " if n < 20 else "Feb  1 00:00:00 ",
    "lit": lambda n: "# | ",
    "lit in CI": lambda n: f"2027-01-02T16:40:01.{n}Z # | ",
    "ctest": lambda n: "12: ",
    "cat -n": lambda n: f"{n:6}\t",
    "quoted": lambda n: "> ",
    "indented": lambda n: "    ",
}


@cache
def clean_log():
    pipeline = "builtin.module(cse,func.func(convert-linalg-to-affine-loops),lower-affine)"
    flags = ("--mlir-print-ir-before-all", "--mlir-print-ir-after-all")
    return mlir_opt(SUMS + matmul(), "-p", pipeline, *flags).stderr


def assert_reads_as_clean(saved):
    trace, clean = wb.load(saved), wb.load(clean_log())
    assert trace.failure is None
    assert [(each.step, each.text) for each in trace] == [(each.step, each.text) for each in clean]


@pytest.mark.parametrize("ending", ["\n", "  \n", "\t\r\n"])
@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_a_prefix_on_each_line_and_spaces_after_it_are_dropped(prefix, ending):
    lines = enumerate(clean_log().split("\n"), 1)
    assert_reads_as_clean("".join((prefix(n) + line).rstrip() + ending for n, line in lines))


def test_what_lit_prints_around_the_log_is_dropped():
    quoted = "".join(f"# | {line}\n" for line in clean_log().split("\n"))
    assert_reads_as_clean(f"FAIL: t.mlir\n# .---command stderr----\n{quoted}# `-----\n\n--\n")


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_a_packed_log_is_unpacked_or_refused(pack, tmp_path):
    packed = pack(clean_log().encode())
    (path := tmp_path / "build.log.packed").write_bytes(packed)
    assert_reads_as_clean(path)
    with pytest.raises(wb.WorkbenchError, match="cannot be unpacked"):
        wb.load(packed[:-20])


def test_unpacking_stops_at_the_limit(monkeypatch):
    monkeypatch.setattr(wb.limits, "FILE_BYTES", 2**20)
    with pytest.raises(wb.WorkbenchError, match="larger than"):
        wb.load(gzip.compress(b" " * 2**22))
