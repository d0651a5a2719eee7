"""One self-contained page for a whole job. Each analysis supplies its own section."""

import logging
from collections.abc import Sequence

from tmrca_dask.core import storage
from tmrca_dask.results.paths import OutputPaths

_log = logging.getLogger(__name__)


def write_report(output: str, analyses: Sequence[str]) -> None:
    """At the end of a run, whose results must outlive any fault here."""
    paths = OutputPaths(output)
    try:
        from tmrca_dask.report.page import publish

        publish(paths, analyses)
    except Exception as error:
        _log.warning(
            "The results are stored, but the report could not be written (%s). `tmrca report` tries again.",
            storage.redact(str(error)),
            exc_info=_log.isEnabledFor(logging.DEBUG),
        )
