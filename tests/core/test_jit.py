import os
import subprocess
import sys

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
    assert len({path.parent for path in tmp_path.rglob("*.nbc")}) == 2


def test_a_cache_with_no_room_is_done_without(tmp_path):
    assert run_kernel(tmp_path, "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9))") == b"7"
    assert not list(tmp_path.rglob("*.nbc"))
