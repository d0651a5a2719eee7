"""Keeps a job's report in step with its results."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict

from tmrca_dask.core import storage
from tmrca_dask.core.identity import digest, source_digest
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import read_provenance

logger = logging.getLogger(__name__)


class Report:
    def __init__(self, paths: OutputPaths, analyses: Sequence[str], caveats: Mapping[str, str]) -> None:
        self._paths, self._analyses, self._caveats = paths, analyses, caveats
        self._drawn_url = storage.join(paths.scratch, "report.json")

    def write(self) -> None:
        from tmrca_dask.report.page import publish

        publish(self._paths, self._analyses, self._caveats)

    def renew(self, *, draw: bool) -> None:
        """At the end of a run, whose results must outlive any fault here. A stale page never stays."""
        try:
            if storage.read_start(self._drawn_url, 100) == self._state():
                return
            storage.remove(self._paths.report)
            if draw:
                self.write()
                storage.publish(self._drawn_url, self._state())
        except Exception as error:
            logger.warning(
                "The results are stored, but the report could not be written (%s). "
                "`tmrca report` tries again.",
                storage.redact(str(error)),
                exc_info=logger.isEnabledFor(logging.DEBUG),
            )

    def _state(self) -> bytes:
        """Stands for the page as it is, and for all that it is drawn from."""
        url = self._paths.report
        records = (read_provenance(self._paths.provenance(name)) for name in self._analyses)
        sources = [record and asdict(record) for record in records], self._caveats, source_digest()
        return json.dumps(digest(sources, storage.read_bytes(url) if storage.exists(url) else b"")).encode()
