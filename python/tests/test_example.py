import json
import os
import runpy
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "log_to_live.py"


@pytest.mark.filterwarnings("ignore::masthead.MastheadWarning")
def test_the_example_leaves_a_config_that_a_server_serves(binary, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "the module now has 1 click" in capsys.readouterr().out

    serve = [binary, "serve", "--config", "masthead.toml", "--listen", "127.0.0.1:0"]
    with subprocess.Popen(
        serve, stdout=subprocess.PIPE, text=True, env=os.environ | {"MASTHEAD_ADMIN_KEY": "the-admin-key"}
    ) as server:
        try:
            address = server.stdout.readline().split("listening on ")[1].split()[0]

            def post(path, body):
                request = urllib.request.Request(
                    address + path, json.dumps(body).encode(), {"Authorization": "Bearer the-admin-key"}
                )
                return json.load(urllib.request.urlopen(request))

            post("/v1/modules/front/items", [{"id": "a"}])
            assert post("/v1/rank", {"modules": [{"id": "front", "slots": 1}]})["modules"][0]["items"] == [{"id": "a"}]
        finally:
            server.kill()
