import json
import os
import subprocess
import sys
import time
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from workbench.course.copying import COURSE_FOLDER, copy_course


def test_an_edited_notebook_is_never_overwritten_and_a_deleted_one_returns(tmp_path):
    course_map = copy_course(tmp_path)
    original = course_map.read_bytes()
    course_map.write_text("mine")
    assert copy_course(tmp_path).read_text() == "mine"
    course_map.unlink()
    assert copy_course(tmp_path).read_bytes() == original


def test_lab_listens_on_loopback_with_a_token_whatever_the_settings_say(tmp_path):
    settings = {"IdentityProvider": {"token": ""}, "ServerApp": {"ip": "127.0.0.2"}}
    (tmp_path / "jupyter_server_config.json").write_text(json.dumps(settings))
    env = os.environ | {"JUPYTER_CONFIG_DIR": str(tmp_path), "JUPYTER_RUNTIME_DIR": str(tmp_path)}
    words = [sys.executable, "-m", "workbench", "lab", "--no-browser", "--port", "0"]
    server = subprocess.Popen(words, cwd=tmp_path, env=env, stderr=subprocess.DEVNULL)
    try:
        for _ in range(600):
            if files := [path for path in tmp_path.glob("jpserver-*.json") if path.stat().st_size]:
                break
            time.sleep(0.1)
        token = json.loads(files[0].read_text())["token"]
        process = psutil.Process(server.pid)
        (address,) = [each.laddr for each in process.net_connections() if each.status == "LISTEN"]
        assert address.ip == "127.0.0.1" and len(token) >= 32
        url = f"http://127.0.0.1:{address.port}/api/contents/{COURSE_FOLDER}/00-map.ipynb"
        opener = build_opener(ProxyHandler({}))
        with pytest.raises(HTTPError, match="403"):
            opener.open(url, timeout=30)
        assert json.load(opener.open(f"{url}?token={token}", timeout=30))["type"] == "notebook"
    finally:
        server.terminate()
        server.wait(30)
