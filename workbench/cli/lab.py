import argparse
import os
import secrets
from pathlib import Path
from urllib.parse import quote

from workbench.cli.answer import Answer, say
from workbench.course.copying import COURSE_FOLDER, copy_course, offered_lessons


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        help=f"where JupyterLab starts; the course is copied to {COURSE_FOLDER} in it",
    )
    parser.add_argument("--port", type=int, help="by default, 8888 or the next free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def run(options: argparse.Namespace) -> Answer:
    # The kernel must be this environment's, whatever else the user has installed.
    os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"
    from jupyterlab.labapp import LabApp

    root = options.folder.expanduser().resolve()
    course_map = copy_course(root / COURSE_FOLDER).relative_to(root)
    if offers := offered_lessons(root / COURSE_FOLDER):
        say(f"Some lessons that you edited have changed. See beside yours: {', '.join(offers)}")
    # Flags outrank the user's Jupyter settings; in this process, `ps` does not show the token.
    flags = [
        "--ServerApp.ip=127.0.0.1",
        f"--IdentityProvider.token={os.environ.get('JUPYTER_TOKEN') or secrets.token_hex(24)}",
        f"--ServerApp.root_dir={root}",
        f"--LabApp.default_url=/lab/tree/{quote(course_map.as_posix())}",
        "--ServerApp.allow_root=True",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        *([f"--port={options.port}"] if options.port is not None else []),
        *(["--no-browser"] if options.no_browser else []),
    ]
    server = LabApp.initialize_server(argv=flags)
    # Jupyter prints `token=...` in place of a token that it did not make itself.
    server.identity_provider.token_generated = True
    server.start()
    return Answer("", {"course": str(root / course_map)})
