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
