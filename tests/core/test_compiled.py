import os
import subprocess
import sys

KERNEL = """
from labelfront.compiled import compiled

@compiled()
def double(x):
    return 2 * x

print(double(21))
"""


def test_a_kernel_runs_where_no_cache_folder_can_be_written(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()  # a file, which stops even root
    nowhere = str(tmp_path / "__pycache__" / "below")
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), nowhere)
    command = [sys.executable, tmp_path / "kernel.py"]
    assert subprocess.check_output(command, env=os.environ | places) == b"42\n"
