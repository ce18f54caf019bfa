import os
import subprocess
import sys
from functools import partial

KERNEL = """
from labelfront.compiled import compiled

@compiled()
def double(x):
    return 2 * x

print(double(21))
"""


def test_of_several_processes_only_one_compiles_a_kernel(tmp_path):
    together = KERNEL.replace("print(double(21))", "print(flush=True)\ninput()\ndouble(21)")
    (tmp_path / "kernel.py").write_text(together + "print(len(double.stats.cache_misses))")
    command, pipe = [sys.executable, tmp_path / "kernel.py"], subprocess.PIPE
    processes = [subprocess.Popen(command, stdin=pipe, stdout=pipe, bufsize=0) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert sorted(int(process.communicate()[0]) for process in processes) == [0, 1]


def test_a_kernel_runs_where_no_cache_folder_can_be_written(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    (tmp_path / "__pycache__").touch()  # a file, which stops even root
    nowhere = str(tmp_path / "__pycache__" / "below")
    places = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), nowhere)
    command = [sys.executable, tmp_path / "kernel.py"]
    assert subprocess.check_output(command, env=os.environ | places) == b"42\n"


def test_a_cache_that_an_earlier_release_left_is_no_obstacle(tmp_path):
    source = KERNEL.replace("2 * x", "2 * x.value").replace("print(double(21))", "")
    source += "from collections import namedtuple\nOld = namedtuple('Old', 'value')"
    command = [sys.executable, "-B", "-c", "import kernel as k; print(k.double(k.Old(21)))"]
    for name in ("Old", "New"):
        (tmp_path / "kernel.py").write_text(source.replace("Old", name))
        named = [word.replace("Old", name) for word in command]
        assert subprocess.check_output(named, cwd=tmp_path) == b"42\n"


def test_an_images_cache_serves_another_cpu_with_other_file_times_and_a_read_only_folder(tmp_path):
    """Root can write anywhere, so the folder refuses by way of Python's audit hook."""
    source = """
import os, sys, llvmlite.binding
def refuse(event, arguments):
    if event == "open" and "cache" in str(arguments[0]) and arguments[2] & os.O_ACCMODE:
        raise PermissionError(arguments[0])
if sys.argv[1:]:
    llvmlite.binding.get_host_cpu_name = lambda: "haswell"
    sys.addaudithook(refuse)
"""
    source += KERNEL + "print(len(double.stats.cache_misses), sys.argv[1:] and double(0.5))"
    (file := tmp_path / "kernel.py").write_text(source)
    image = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "LABELFRONT_PORTABLE_KERNELS": "1"}
    run = partial(subprocess.check_output, env=os.environ | image)
    assert run([sys.executable, file]) == b"42\n1 []\n"
    os.utime(file, (0, 0))
    stored = set(tmp_path.rglob("*"))
    assert run([sys.executable, file, "elsewhere"]) == b"42\n0 1.0\n"
    assert set(tmp_path.rglob("*")) == stored


def test_compiling_is_announced_once_and_loading_is_not(tmp_path):
    calls = "with before_compiling(lambda: print('wait')): print(double(21), double(0.5))"
    source = KERNEL.replace("print(double(21))", calls)
    (file := tmp_path / "kernel.py").write_text(
        source.replace("import ", "import before_compiling, ")
    )
    said = [subprocess.check_output([sys.executable, file]) for _ in range(2)]
    assert said == [b"wait\n42 1.0\n", b"42 1.0\n"]


def test_a_new_release_compiles_a_kernel_whose_callee_alone_has_changed(tmp_path):
    (tmp_path / "caller.py").write_text(
        "from callee import *\nprint(compiled()(lambda: double(1))())"
    )
    for release in (2, 30):
        (tmp_path / "callee.py").write_text(KERNEL.replace("2 *", f"{release} *"))
        named = f"import labelfront.kernel_cache as k; k._RELEASE = '{release}'; import caller"
        said = subprocess.check_output([sys.executable, "-B", "-c", named], cwd=tmp_path)
        assert int(said.split()[-1]) == release
