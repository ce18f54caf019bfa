import signal
import sys
from dataclasses import dataclass

import pytest

from labelfront_api.cli import main
from tests.services import table


@dataclass
class Ended:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Runs a command in this process, in a folder that holds train.csv and test.csv."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LABELFRONT_URL", raising=False)
    (tmp_path / "train.csv").write_bytes(table())
    (tmp_path / "test.csv").write_bytes(table(50, seed=1))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["labelfront", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ended(ended.value.code, *capsys.readouterr())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
