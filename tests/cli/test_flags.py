import pytest

from workbench.cli.flags import with_flags


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ("pass a larger timeout=.", "pass a larger --timeout."),
        ("run with entry=: @f, @g.", "run with --entry: @f, @g."),
        ('on="gpu" needs a GPU. Use on="cpu"', "--on gpu needs a GPU. Use --on cpu"),
        ("Pass lanes=32, or grid=(1, 8, 1)", "Pass --lanes 32, or --grid 1,8,1"),
        ('with program.save_bundle("run.zip", ...), run', "with `workbench run --bundle`, run"),
    ],
)
def test_keywords_become_flags(message, reworded):
    assert with_flags(message) == reworded


@pytest.mark.parametrize(
    "text",
    ["my-pass{a={b} level=2 opt=3} failed", "#my.attr<a, block=4>", "%entry=", "region-on=1"],
)
def test_the_users_own_text_stays(text):
    assert with_flags(text) == text
