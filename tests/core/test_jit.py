import os
import subprocess
import sys
from collections import namedtuple
from types import ModuleType

import numpy as np
import pytest

from tmrca_dask.core import kernel_cache
from tmrca_dask.core.jit import kernel

INNER = "from tmrca_dask.core.jit import kernel\n@kernel\ndef inner():\n    return {}\n"
OUTER = """
from inner import inner, kernel
@kernel
def outer():
    return inner()
print(outer(), sum(outer.stats.cache_hits.values()))
"""


def test_the_cache_is_used_without_a_home_and_follows_imported_kernels(tmp_path):
    (tmp_path / "outer.py").write_text(OUTER)
    unwritable = os.path.join(os.devnull, "home")
    environment = os.environ | {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": unwritable, "TMPDIR": str(tmp_path)}

    def run(value):
        (tmp_path / "inner.py").write_text(INNER.format(value))
        return subprocess.check_output([sys.executable, tmp_path / "outer.py"], env=environment).split()

    assert [run(1), run(1), run(22)] == [[b"1", b"0"], [b"1", b"1"], [b"22", b"0"]]


def run_kernel(folder, prelude="", **environment):
    (folder / "inner.py").write_text(INNER.format(7))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache"), **environment}
    code = f"{prelude}\nfrom inner import inner\nprint(inner())"
    return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=folder, env=environment).strip()


def test_unlike_processors_share_no_cached_file(tmp_path):
    assert run_kernel(tmp_path) == run_kernel(tmp_path, NUMBA_CPU_NAME="generic") == b"7"
    assert len(list(tmp_path.rglob("*.nbc"))) == 2


def test_a_cache_with_no_room_is_done_without(tmp_path):
    assert run_kernel(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))") == b"7"
    assert not list(tmp_path.rglob("*.nbc"))


def test_processes_that_start_together_compile_once(tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(3))
    (tmp_path / "outer.py").write_text(OUTER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "outer.py"]
    started = [subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted(process.communicate()[0] for process in started) == [b"3 0\n", b"3 1\n"]


@pytest.mark.parametrize(
    ("source", "before", "after"),
    [
        ("SCALE = {}\n@kernel\ndef f():\n    return SCALE", "1", "2"),
        ("TABLE = np.arange({})[::-1].copy()\n@kernel\ndef f():\n    return TABLE[0]", "2", "3"),
        ("@kernel\ndef f():\n    return g()\n@kernel\ndef g(x={}):\n    return x", "1", "2"),
        ("def make(n):\n    return kernel(lambda: n)\nf = make({})", "1", "2"),
        ("P = namedtuple('P', '{}')\ng = kernel(lambda p: p.a)\nf = lambda: g(P(1, 2))", "a b", "b a"),
    ],
)
def test_whatever_a_kernel_names_is_part_of_its_key(tmp_path, monkeypatch, source, before, after):
    monkeypatch.setattr(kernel_cache, "_own_folder", lambda: tmp_path)

    def value(setting):
        module = ModuleType("edited")
        monkeypatch.setitem(sys.modules, "edited", module)
        vars(module).update(kernel=kernel, np=np, namedtuple=namedtuple)
        exec(source.format(setting), vars(module))
        return module.f()

    assert [value(before), value(after)] == [1, 2]
    assert len(list(tmp_path.glob("*.nbc"))) >= 2
