"""The command line and the package on S3-compatible storage, which is SeaweedFS here."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack

import pyarrow.parquet as pq
import pytest
from pyarrow.fs import S3FileSystem

import masthead

pytestmark = pytest.mark.skipif(not shutil.which("weed"), reason="SeaweedFS is not on the PATH")

KEYS = {"accessKey": "test-key", "secretKey": "test-secret"}


def eventually(attempt):
    for _ in range(300):
        try:
            return attempt()
        except (OSError, AssertionError):
            time.sleep(0.2)
    return attempt()


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    folder = tmp_path_factory.mktemp("s3")
    identity = {"name": "test", "credentials": [KEYS], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    with ExitStack() as stack:
        names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
        ports = {name: stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in names}
    flags = "-ip=127.0.0.1 -master.telemetry=false -dir=. -s3 -s3.config=s3.json -s3.port.iceberg=0 -master.volumeSizeLimitMB=64"
    command = ["weed", "server", *flags.split(), *(f"-{name}={port}" for name, port in ports.items())]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    with (
        subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as weed,
        pytest.MonkeyPatch.context() as patch,
    ):
        try:
            variables = {
                "ENDPOINT_URL": endpoint,
                "ACCESS_KEY_ID": KEYS["accessKey"],
                "SECRET_ACCESS_KEY": KEYS["secretKey"],
            }
            for name, value in (variables | {"REGION": "us-east-1", "EC2_METADATA_DISABLED": "true"}).items():
                patch.setenv(f"AWS_{name}", value)
            eventually(lambda: socket.create_connection(("127.0.0.1", ports["s3.port"])).close())
            keys = {"access_key": KEYS["accessKey"], "secret_key": KEYS["secretKey"]}
            client = S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True, **keys)
            eventually(lambda: client.create_dir("news"))
            yield client
        finally:
            weed.kill()


def test_models_exports_and_backups_live_in_s3(s3, serve, command, files, log, tmp_path):
    model, data = "s3://news/models/front.model", tmp_path / "data"
    command("train", "rlfm", "--observations", files[0], "--sweeps", 3, "--out", model)
    assert masthead.Model.load(model).kind == "rlfm"
    with serve("--data", data, "--model", model) as call:
        call("/v1/modules/front/items", [{"id": "a"}])
        visit = call("/v1/rank", {"modules": [{"id": "front", "slots": 1}]})
        click = [{"visit": visit["visit"], "type": "click", "module": "front", "item": "a"}]
        call("/v1/events", click)
        masthead.train("rlfm", log, sweeps=4).save(model)

        def is_swapped():
            assert '"version": 2' in json.dumps(call("/v1/models"))

        eventually(is_swapped)
        command("export", "--data", data, "--out", "s3://news/log.parquet")
        assert command("backup", "--data", data, "--to", "s3://news/backup")["files"] >= 2
    assert pq.read_table("news/log.parquet", filesystem=s3)["click"].to_pylist() == [1]

    command("restore", "--from", "s3://news/backup", "--data", tmp_path / "restored")
    with serve("--data", tmp_path / "restored") as call:
        assert call("/v1/events", click)["duplicates"] == call("/v1/modules/front/report")["clicks"] == 1
    with pytest.raises(masthead.Error, match=r"s3://news/none: .*not found"):
        masthead.Model.load("s3://news/none")
