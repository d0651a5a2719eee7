"""An analysis's folder, in which only files that we wrote are ever replaced."""

import json
import logging
import os
import posixpath
from collections.abc import Collection, Iterable
from contextlib import suppress

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.results.draft import Draft
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import OPENING, read_provenance
from tmrca_dask.results.stamps import Stamp, stamp

logger = logging.getLogger(__name__)


class ResultFolder:
    def __init__(self, paths: OutputPaths, analysis: str) -> None:
        self._paths, self._analysis = paths, analysis
        self._url = paths.folder(analysis)
        self._provenance_url = paths.provenance(analysis)
        self._claim_url = paths.parts(analysis, "files.json")
        """Lists our files even while no provenance does."""
        self.provenance = read_provenance(self._provenance_url)

    def is_intact(self) -> bool:
        """Whether each file that the provenance lists is there, as it was written."""
        return self.provenance is not None and all(
            storage.exists(self._at(name)) and not written.differs(self._at(name))
            for name, written in self.provenance.file_stamps.items()
        )

    def check_free(self, names: Iterable[str], inputs: Collection[str] = ()) -> None:
        """Refuses if writing these entries would replace a user's file, or one of the job's `inputs`."""
        system, path = storage.filesystem(self._url)
        if system.isfile(path):
            raise self._refusal(self._url, "is a file, where this analysis needs a folder")
        if not system.isdir(path):
            return
        present = {posixpath.basename(entry.rstrip("/")) for entry in system.ls(path, detail=False)}
        ours, read = self._ours(), set(map(os.path.realpath, inputs))
        for name in sorted(present & {*names, "provenance.json"}):
            if name not in ours:
                raise self._refusal(self._at(name), "was not written by tmrca, and would be replaced")
            if os.path.realpath(self._at(name)) in read:
                raise self._refusal(self._at(name), "is an input of this job, and would be replaced")

    def edited(self) -> list[str]:
        """The text tables that somebody has changed since we wrote them."""
        written = self.provenance.file_stamps if self.provenance else {}
        found = {name: stamp(self._at(name)) for name in written if name.endswith(".tsv")}
        return [
            name
            for name, now in found.items()
            if now and (now.size_bytes, now.content) != (written[name].size_bytes, written[name].content)
        ]

    def publish(self, draft: Draft) -> dict[str, Stamp]:
        """Replace the results with a draft's. They count as unfinished until a provenance is published."""
        names = draft.entries
        self.provenance = read_provenance(self._provenance_url)
        self.check_free(names)
        ours = self._ours() - {"provenance.json"}
        for name in self.edited():
            self._keep_copy(name)
        storage.publish(self._claim_url, json.dumps(sorted({*ours, *names})).encode())
        # An earlier run's report would pass for that of the new tables.
        storage.remove(self._paths.report)
        storage.remove(self._provenance_url)
        draft.publish(self._url, ours)
        storage.publish(self._claim_url, json.dumps(names).encode())
        return {name: found for name in names if (found := stamp(self._at(name)))}

    def _ours(self) -> set[str]:
        # In this order, as another driver claims its files before it removes the provenance.
        provenance = read_provenance(self._provenance_url)
        names = set(provenance.files if provenance else ())
        with suppress(FileNotFoundError, ValueError):
            names.update(json.loads(storage.read_bytes(self._claim_url)))
        # One that a crash or a copy cut short is ours too.
        if OPENING.startswith(storage.read_start(self._provenance_url, len(OPENING)) or b""):
            names.add("provenance.json")
        return names

    def _keep_copy(self, name: str) -> None:
        stem, suffix = posixpath.splitext(self._at(name))
        url = next(url for url in storage.numbered(f"{stem}-edited", suffix) if not storage.exists(url))
        storage.publish(url, storage.read_bytes(self._at(name)))
        logger.warning("%s was edited after it was written, so it is kept as %s.", name, storage.redact(url))

    def _at(self, name: str) -> str:
        return storage.join(self._url, name)

    def _refusal(self, url: str, fault: str) -> InputError:
        return InputError(f"{storage.redact(url)} {fault}. Move it, or name another `output`.")
