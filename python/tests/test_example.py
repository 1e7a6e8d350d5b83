import runpy
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[1] / "examples" / "log_to_live.py"


@pytest.mark.filterwarnings("ignore::masthead.MastheadWarning")
def test_the_example_leaves_a_config_that_a_server_serves(serve, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE)])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "the module now has 1 click" in capsys.readouterr().out

    with serve("--config", "masthead.toml") as call:
        call("/v1/modules/front/items", [{"id": "a"}])
        assert call("/v1/rank", {"modules": [{"id": "front", "slots": 1}]})["modules"][0]["items"] == [{"id": "a"}]
