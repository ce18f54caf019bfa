import shutil
import subprocess
from pathlib import Path

import pytest

from tests.services import ok, serving, table


def test_a_full_disk_is_a_clear_error_and_leaves_no_partial_artifact(tmp_path):
    storage = tmp_path / "storage"
    storage.mkdir()
    mount = 'mount -t tmpfs -o size=4m none "$0" && exec "$@"'
    small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, str(storage)]
    if subprocess.run(["env", *small_disk, "true"], capture_output=True).returncode:
        pytest.skip("a private mount namespace cannot be made here")
    with serving(tmp_path, workers=1, prefix=small_disk) as api:
        disk = Path(f"/proc/{api.process.pid}/root{storage}")
        refused = api.post_dataset(table(rows=100_000))
        assert (refused.status_code, refused.json()["code"]) == (507, "disk_full")
        assert list(disk.glob("datasets/*")) == []

        dataset = api.dataset(table(rows=5000, labels=10))
        linear = {"views": ["linear"]}
        api.train(dataset, labels=["y0"], params=linear)  # which stores the features
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - 400_000))
        failed = api.wait(api.submit(dataset, params=linear))
        assert (failed["error"]["code"], failed["progress"]["labels_done"]) == ("disk_full", 10)
        assert ok(api.http.get(f"/v1/jobs/{failed['id']}/artifacts"))["items"] == []
        assert [file for file in disk.glob(f"jobs/{failed['id']}/**/*") if file.is_file()] == []

        (disk / "ballast").unlink()
        retried = ok(api.http.post(f"/v1/jobs/{failed['id']}/retry"))
        assert api.wait(retried["id"])["state"] == "succeeded"
