"""Where a job's files live."""

import uuid
from dataclasses import dataclass
from itertools import chain

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError, TmrcaError

_REPORT_MARK = b"tmrca-dask report</title>"


@dataclass(frozen=True)
class OutputPaths:
    output: str

    @property
    def scratch(self) -> str:
        """What can be made again: imported genotypes, drafts and the cluster's logs."""
        return storage.join(self.output, ".tmrca")

    @property
    def genomes(self) -> str:
        return storage.join(self.scratch, "genomes")

    @property
    def report(self) -> str:
        """`report.html`, unless a file of the user's own has that name."""
        others = storage.numbered(storage.join(self.output, "tmrca-report"), ".html")
        return storage.first_free(
            chain([storage.join(self.output, "report.html")], others), _REPORT_MARK, 2**16
        )

    @property
    def last_job(self) -> str:
        return storage.join(self.scratch, "last-job.json")

    def folder(self, analysis: str) -> str:
        return storage.join(self.output, analysis)

    def table(self, analysis: str, name: str) -> str:
        return storage.join(self.output, analysis, f"{name}.parquet")

    def provenance(self, analysis: str) -> str:
        return storage.join(self.output, analysis, "provenance.json")

    def parts(self, analysis: str, stage: str) -> str:
        return storage.join(self.output, analysis, "parts", stage)

    def roster(self, analysis: str) -> str:
        return storage.join(self.output, analysis, "parts", "roster.msgpack")

    def check_writable(self) -> None:
        probe = storage.join(self.scratch, f"{uuid.uuid4().hex}.partial")
        try:
            storage.publish(probe, b"probe")
            storage.remove(probe)
        except OSError as error:
            raise InputError(
                f"output: cannot write to {self.output} ({error.strerror or error}). "
                "Make it writable, or name another folder."
            ) from error


def check_format(url: str, version: int, latest: int) -> None:
    if version > latest:
        raise TmrcaError(
            f"{url} has format {version}, from a later tmrca-dask than this one. Upgrade to read it."
        )
