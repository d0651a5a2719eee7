"""Lays out the analyses' sections, what they read, and their provenance."""

import base64
import hashlib
import json
import logging
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

import jinja2
import yaml

from tmrca_dask.analyses.section import Block, Chart, Listing, Section, TableView, Track
from tmrca_dask.core import storage
from tmrca_dask.report import figures, listings
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.stored import StoredResults, open_results

LIMIT_BYTES = 9_500_000
_SCREEN_DOTS_PER_INCH = 150
_log = logging.getLogger(__name__)


@dataclass
class _Part:
    """One analysis's share of the page."""

    name: str
    results: StoredResults | None
    section: Section | None = None
    blocks: list[tuple[str, Any, Any]] = field(default_factory=list)
    """Each one's kind, the block, and what was made of it."""
    faults: list[str] = field(default_factory=list)

    def fill(self, results: StoredResults) -> None:
        try:
            self.section = figures.section_of(results)
        except Exception as error:
            self._fault("Its figures and tables", error)
            return
        for block in self.section.blocks:
            if isinstance(block, TableView | Track):
                continue
            try:
                self.blocks.append((type(block).__name__, block, _made(block)))
            except Exception as error:
                self._fault(f"“{block.title}”", error)

    def _fault(self, what: str, error: Exception) -> None:
        text = storage.redact(f"{what} could not be drawn ({type(error).__name__}: {error}).")
        self.faults.append(f"{text} The result tables do not depend on this page.")
        _log.warning("The report, under %s: %s", self.name, text, exc_info=_log.isEnabledFor(logging.DEBUG))


def publish(paths: OutputPaths, analyses: Sequence[str]) -> None:
    parts = [_Part(name, open_results(paths, name)) for name in analyses]
    for part in parts:
        if part.results:
            part.fill(part.results)
    packed = [made for part in parts for kind, _, made in part.blocks if kind == "Listing"]
    template = _template()
    title = posixpath.basename(storage.redact(paths.output))
    page = template.render(title=title, parts=parts).encode()
    if len(page) > LIMIT_BYTES:
        listings.fit(packed, LIMIT_BYTES - len(page) + sum(len(listing.data) for listing in packed))
        page = template.render(title=title, parts=parts).encode()
    storage.publish(paths.report, page)


def _made(block: Block) -> Any:
    if isinstance(block, Chart):
        # As an image, a chart can run no script and share no identifier with the page.
        return base64.b64encode(figures.render(block, "svg", _SCREEN_DOTS_PER_INCH)).decode()
    return listings.PackedListing.of(block) if isinstance(block, Listing) else None


def _template() -> jinja2.Template:
    html, style, script = (
        resources.files(__package__).joinpath(f"page.{suffix}").read_text("utf-8")
        for suffix in ("html", "css", "js")
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {
        "yaml": lambda value: yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=110),
        "json": json.dumps,
        "commas": "{:,}".format,
    }
    script_digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.from_string(
        html,
        {"style": style, "script": script, "script_digest": script_digest},
    )
