"""An analysis's charts as matplotlib figures, and as files."""

import base64
import importlib
import io
import warnings
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from tmrca_dask.analyses.drawing import GREY, INK, PALE
from tmrca_dask.analyses.section import Chart, Section
from tmrca_dask.results.stored import StoredResults

_SCREEN_DOTS_PER_INCH = 150
_STYLE: Any = {
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "font.size": 9,
    "text.color": INK,
    "text.usetex": False,
    "text.parse_math": True,
    "figure.facecolor": "white",
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "axes.facecolor": "white",
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    # Left to itself, matplotlib measures every tick label to place a title.
    "axes.titley": 1.0,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "legend.borderaxespad": 0.1,
    "legend.columnspacing": 1.3,
    "legend.handlelength": 1.4,
    "savefig.bbox": "standard",
    # Text stays text, which keeps files small and lets a journal's tools edit it.
    "svg.fonttype": "none",
    "svg.image_inline": True,
    "svg.hashsalt": "tmrca-dask",
    "pdf.fonttype": 42,
}


def section_of(results: StoredResults) -> Section:
    module = importlib.import_module(f"tmrca_dask.analyses.{results.params.kind}.plots")
    section: Section = module.section(results)
    return section


def charts_of(results: StoredResults) -> dict[str, Chart]:
    return {block.name: block for block in section_of(results).blocks if isinstance(block, Chart)}


def draw(chart: Chart, figure: Figure | None = None, **choice: Any) -> Figure:
    with matplotlib.rc_context(_STYLE):
        figure = figure or Figure()
        chart.draw(figure, **choice)
    return figure


def render(chart: Chart, file_format: str, dots_per_inch: int = 300) -> bytes:
    """In SVG and PDF, the resolution applies only to clouds of points that are too dense for vectors."""
    file = io.BytesIO()
    # By this, our own files are told from a user's of the same name.
    maker = {"Software" if file_format == "png" else "Creator": "tmrca-dask"}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # A browser has the fonts for names in other scripts, even where matplotlib does not.
        warnings.filterwarnings("ignore" if file_format == "svg" else "default", "Glyph .* missing")
        draw(chart).savefig(file, format=file_format, dpi=dots_per_inch, metadata=maker)
    return file.getvalue()


class PackedChart:
    """As an image, a chart can run no script and share no identifier with the page."""

    def __init__(self, chart: Chart) -> None:
        self.data = base64.b64encode(render(chart, "svg", _SCREEN_DOTS_PER_INCH)).decode()

    @property
    def size_bytes(self) -> int:
        return len(self.data)

    def shrink(self, share: float) -> bool:
        self.data = ""
        return False
