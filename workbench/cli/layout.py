import argparse
import os
import shutil
import sys
from pathlib import Path
from typing import get_args

from workbench.cli.answer import Answer
from workbench.layouts import Level, layout, terminal_drawing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("attribute", metavar="ATTR", help="a layout attribute of XeGPU or Triton")
    parser.add_argument("--shape", metavar="16x16", help="by default, one tile for each subgroup")
    parser.add_argument("--level", choices=get_args(Level))
    parser.add_argument("--out", type=Path, metavar="X.svg", help="draw to a .svg or .png file")


def run(options: argparse.Namespace) -> Answer:
    drawn = layout(options.attribute, shape=options.shape)
    levels = [options.level] if options.level else drawn.levels
    if options.out:
        drawn.save_picture(options.out, **({"level": options.level} if options.level else {}))
        text = f"{drawn!r}\nDrawn to {options.out}"
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
        text = terminal_drawing(
            drawn, options.level, colour=colour, width=shutil.get_terminal_size().columns
        )
    # A cell's owners are its first owner plus each of the sharers.
    owners = {
        level: {"count": found.count, "first": found.first, "sharers": found.sharers}
        for level in (levels if options.json else ())
        for found in [drawn.owners(level)]
    }
    return Answer(text, {"layout": drawn.text, "shape": drawn.shape, "owners": owners})
