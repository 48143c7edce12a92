import json

import pytest

from workbench.cli import main


@pytest.fixture
def command(capsys):
    def run(*words):
        status = main([str(word) for word in words])
        out, err = capsys.readouterr()
        return status, json.loads(out) if "--json" in words else out + err

    return run
