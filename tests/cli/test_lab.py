import json
import os
import re
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import psutil
import pytest

from workbench.course.copying import COURSE_FOLDER


def test_the_printed_address_signs_in_on_loopback_whatever_the_settings_say(tmp_path):
    settings = {"IdentityProvider": {"token": ""}, "ServerApp": {"ip": "127.0.0.2"}}
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(settings))
    env = os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
    env.pop("JUPYTER_TOKEN", None)
    words = [sys.executable, "-m", "workbench", "lab", "--no-browser", "--port", "0"]
    with (log := tmp_path / "log").open("w") as output:
        server = subprocess.Popen(words, cwd=tmp_path, env=env, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 120
        while not (printed := re.search(r"(http://\S+token=\S+)\s", log.read_text())):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        address = urlsplit(printed[1])
        assert address.hostname == "127.0.0.1" and len(address.query) >= 38
        notebook = f"http://{address.netloc}/api/contents/{COURSE_FOLDER}/00-map.ipynb"
        browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
        while not _listening(server):
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        assert _listening(server) == [("127.0.0.1", address.port)]
        with pytest.raises(HTTPError, match="403"):
            browser.open(notebook, timeout=60)
        assert "/login" not in browser.open(printed[1], timeout=60).url
        assert json.load(browser.open(notebook, timeout=60))["type"] == "notebook"
    finally:
        server.kill()
        server.wait()


def _listening(server):
    connections = psutil.Process(server.pid).net_connections()
    return [tuple(each.laddr) for each in connections if each.status == "LISTEN"]
