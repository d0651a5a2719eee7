"""The program of a batch job or pod: `dask worker`, with single-threaded workers that import only once."""

import os
import sys
import tempfile
import time
from collections.abc import Sequence
from multiprocessing import forkserver
from pathlib import Path

_THREADED_LIBRARIES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM", "NUMBA_NUM")
_MOST_CLOCK_SKEW_SECONDS = 600


def prepare_workers(modules: Sequence[str] = ()) -> None:
    """Have Dask's nannies fork workers from a process that has imported `modules`, or else every analysis."""
    settings: dict[str, object] = {"tmrca.started": time.time()}
    os.environ.update({f"{name}_THREADS": "1" for name in _THREADED_LIBRARIES}, PYTHONSAFEPATH="1")
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # It frees what it warns of.
    # The fork server needs a socket in the temporary folder, and a socket's path must be short.
    if len(os.fsencode(tempfile.gettempdir())) < 70:
        from tmrca_dask.analyses.registry import analysis_module, params_types

        analyses = modules or map(analysis_module, params_types())
        forkserver.set_forkserver_preload(["tmrca_dask.clusters.servers", *analyses])
        forkserver.ensure_running()
        settings["distributed.worker.multiprocessing-method"] = "forkserver"
    import dask
    from distributed.utils import get_mp_context

    from tmrca_dask.clusters import servers

    dask.config.set(servers.SETTINGS | settings)
    # Slow imports from a network file system must not count against a worker's time to connect.
    first = get_mp_context().Process()
    first.start()
    first.join()


def main(arguments: list[str]) -> None:
    prepare_workers()
    from cryptography.x509 import load_pem_x509_certificate
    from distributed.cli.dask_worker import main as dask_worker

    if "--tls-cert" in arguments:  # It is not valid yet on a node whose clock is behind the driver's.
        certificate = load_pem_x509_certificate(
            Path(arguments[arguments.index("--tls-cert") + 1]).read_bytes()
        )
        time.sleep(
            min(max(certificate.not_valid_before_utc.timestamp() - time.time(), 0), _MOST_CLOCK_SKEW_SECONDS)
        )
    dask_worker([*arguments, "--worker-class", "tmrca_dask.clusters.servers.Worker"])


if __name__ == "__main__":
    main(sys.argv[1:])
