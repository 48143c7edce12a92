import argparse
from functools import partial
from pathlib import Path

from workbench.cli import inputs
from workbench.cli.answer import Answer, say
from workbench.cli.suite import cases_in, check_all, files_in, is_folder_of_tests
from workbench.cli.suite_report import junit_xml, row_of, suite_answer
from workbench.cli.verdict import add_search, check_program
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import usable_cores
from workbench.user_files import protect_input, write_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="files and folders; - reads standard input"
    )
    inputs.add_reading(parser)
    inputs.add_pipeline(parser)
    inputs.add_launch(parser)
    add_search(parser)
    parser.add_argument(
        "--reproducer",
        type=Path,
        metavar="OUT.mlir",
        help="where stages differ or a pass fails, write a bug report",
    )
    parser.add_argument(
        "--junit", type=Path, metavar="OUT.xml", help="write one test case for each program"
    )
    parser.add_argument(
        "-j",
        "--jobs",
        type=_count,
        default=usable_cores(),
        metavar="N",
        help="programs of a suite to check at once; by default one for each core",
    )


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def run(options: argparse.Namespace) -> Answer:
    first, *others = options.paths
    if others or options.junit or is_folder_of_tests(Path(first)):
        return _check_suite(options)
    options.file = first
    return inputs.for_each_program(
        options, partial(check_program, options=options, prints_marks=not options.json)
    )


def _check_suite(options: argparse.Namespace) -> Answer:
    if "-" in options.paths:
        raise WorkbenchError("Standard input cannot be part of a suite. Save it to a file.")
    files = files_in(options.paths)
    if inputs.outputs_of(options) and (files[1:] or cases_in(files[0], options)[1:]):
        raise WorkbenchError(
            "--html and --reproducer are for one program. Name its file alone, with --part N if "
            "it holds several."
        )
    for file in files:
        protect_input(Path(file))
    inputs.refuse_inputs_as_outputs(options, [options.junit] if options.junit else [])
    results = []
    for result in check_all(files, options):
        results.append(result)
        if not options.json:
            say(row_of(result))
    if options.junit:
        write_output(options.junit, junit_xml(results))
    return suite_answer(results)
