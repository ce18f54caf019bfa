import subprocess
import sys

import pytest
from pydantic import ValidationError

from labelfront_service.settings import Settings


def test_settings_come_from_variables(monkeypatch):
    monkeypatch.setenv("LABELFRONT_TOKENS", f"ci:red:{'a' * 16}, web:blue:{'b:' * 8}")
    monkeypatch.setenv("LABELFRONT_TOKEN", "c" * 16)
    monkeypatch.setenv("LABELFRONT_LIMITS__LABELS", "7")
    settings = Settings()
    assert [(t.name, t.project, t.secret.get_secret_value()) for t in settings.all_tokens] == [
        ("ci", "red", "a" * 16),
        ("web", "blue", "b:" * 8),
        ("default", "default", "c" * 16),
    ]
    assert settings.limits.labels == 7
    assert "a" * 16 not in repr(settings)


@pytest.mark.parametrize(
    "tokens", ["hushhush" * 2, "a:b:hush", f"a:b:{'hush' * 4},c:d:{'hush' * 4}"]
)
def test_a_bad_token_is_refused_without_being_shown(tokens):
    with pytest.raises(ValidationError) as caught:
        Settings(tokens=tokens)
    assert "hush" not in str(caught.value)


def test_storage_that_no_installed_package_serves_is_refused_at_the_start(monkeypatch):
    monkeypatch.setitem(sys.modules, "gcsfs", None)
    for url, cause in ("gs://bucket/a", "install gcsfs"), ("s4://bucket", "not known: s4"):
        with pytest.raises(ValidationError, match=cause):
            Settings(storage_url=url)
    assert Settings(storage_url="file:///data").storage_url == "file:///data"


def test_the_workers_keep_to_a_containers_cpu_quota():
    quota = 'mount -t tmpfs none /sys/fs/cgroup && echo "100000 100000" >/sys/fs/cgroup/cpu.max'
    container = ["unshare", "--map-root-user", "--mount", "sh", "-c", f'{quota} && exec "$@"', "sh"]
    if subprocess.run(["env", *container, "true"], capture_output=True).returncode:
        pytest.skip("a private mount namespace cannot be made here")
    ask = "from labelfront_service.settings import Settings; print(Settings().workers)"
    assert subprocess.check_output([*container, sys.executable, "-c", ask]) == b"1\n"
