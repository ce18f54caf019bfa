"""Nothing contacts another host, or stores a device id.

Each program runs with a stand-in proxy, which sees what honours one, and under strace, which sees
the rest. ONNX Runtime waits some seconds before it reports, so its device id is what gives it away.
"""

import ipaddress
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import write_deltalake

from tests.core.views.tiny_encoder import saved
from tests.core.views.tiny_transformer import chases, saved_weights

# A namespace with no way out, and with a LAN address that Ray would pick if it were let.
ISOLATED = [
    *("unshare", "--map-root-user", "--net", "sh", "-c"),
    "ip link set lo up && ip link add name lan type veth peer name far && ip link set lan up"
    ' && ip link set far up && ip addr add 192.0.2.1/24 dev lan && exec "$@"',
    "sh",
]
TRACE = ["strace", "-f", "--seccomp-bpf", "-o", "trace", "-e", "trace=bind,connect,sendto,sendmmsg"]
HERE = Path(__file__).parent


def leaks(folder, *arguments):
    """Runs Python. Gives what the proxy was asked, the other addresses used, and the device ids."""
    if not shutil.which("strace") or subprocess.run(["env", *ISOLATED, "true"]).returncode:
        pytest.skip("needs strace and a private network namespace")
    command = [*ISOLATED, sys.executable, HERE / "watch.py", *TRACE, sys.executable, *arguments]
    path = os.pathsep.join([str(HERE.parents[1]), os.environ.get("PYTHONPATH", "")])
    subprocess.run(command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True)
    trace = (folder / "trace").read_text()
    addresses = set(
        re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(?:::ffff:)?([^"]+)"', trace)
    )
    return [
        *(folder / "asked").read_text().splitlines(),
        *(address for address in addresses if not ipaddress.ip_address(address).is_loopback),
        *re.findall(r"port=htons\(53\)", trace),  # a resolver may be on loopback
        *(file.name for file in (folder / "home").rglob("deviceid")),
    ]


def test_the_watch_sees_a_leak_and_a_program_that_caused_it_is_told(tmp_path, capfd):
    saved(tmp_path / "tiny")
    program = """
import contextlib, urllib.request
import onnxruntime
from labelfront.dataset.store import MemoryStore
from labelfront.stages.encoders import fetch
fetch("tiny", {"tiny": "./tiny"}, MemoryStore())
with contextlib.suppress(OSError):
    urllib.request.urlopen("http://report.invalid/")
"""
    assert {"deviceid", "GET http://report.invalid/ HTTP/1.1"} <= set(
        leaks(tmp_path, "-c", program)
    )
    assert "set ORT_DISABLE_TELEMETRY=1" in capfd.readouterr().err


@pytest.mark.parametrize("package", ["labelfront", "labelfront_runtime"])
def test_a_program_that_imports_onnxruntime_later_is_quiet(tmp_path, package):
    assert leaks(tmp_path, "-c", f"import {package}, onnxruntime") == []


def test_the_hubs_client_and_s3s_ask_for_the_files_alone(tmp_path):
    assert leaks(tmp_path, HERE / "libraries.py") == []


def test_fine_tuning_is_quiet(tmp_path, monkeypatch):
    monkeypatch.setenv("LABELFRONT_ENCODERS", f"tiny={saved_weights(tmp_path / 'tiny')}")
    chases(40).to_csv(tmp_path / "rows.csv", index=False)
    train = ["train", "rows.csv", "--labels", "is_*", "--column", "note=text", "--out", "out"]
    assert (
        leaks(tmp_path, "-m", "labelfront_api.cli", *train, "--encoder=tiny", "--fine-tune") == []
    )
    assert json.loads((tmp_path / "out/metrics.json").read_text())["validation"]["rows"] < 10


def test_a_service_that_trains_an_encoder_and_trees_on_a_delta_table_is_quiet(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("LABELFRONT_ENCODERS", f"tiny={saved(tmp_path / 'tiny')}")
    notes = [f"a {word} a {'query ' * (row % 7)}" for row in range(30) for word in ("dog", "car")]
    columns = {"note": notes, "size": [row / 7 for row in range(60)], "y": [1, 0] * 30}
    write_deltalake(tmp_path / "table", pa.table(columns))
    shutil.make_archive(tmp_path / "table", "zip", tmp_path / "table")
    train = ["train", "table.zip", "--labels", "y", "--encoder", "tiny", "--out", "out"]
    train += ["--column", "note=text", "--param", 'views=["linear", "trees"]', "--workers", "1"]
    train += ["--fitness-shards", "2"]  # Without shards, so small a job would start no service.
    assert leaks(tmp_path, "-m", "labelfront_api.cli", *train) == []
    assert "127.0.0.1" in (tmp_path / "trace").read_text()
