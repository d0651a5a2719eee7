"""Remakes the README's picture from the demo's report: `make demo && python -m docs.picture`."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import chromium, open_report
from tests.support.page import Listing

ROOT = Path(__file__).parent.parent
WIDTH_PIXELS = 1_600


def main(report: Path) -> None:
    """Two screens side by side: the top of the page, and an open row of the origins."""
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as browser:
        browser.set_window_size(1_060, 1_240)
        open_report(browser, report.resolve())
        shots = [browser.get_screenshot_as_png()]
        Listing.of(browser, "sweeps/origins").open()
        shots.append(browser.get_screenshot_as_png())
    screens = [Image.open(io.BytesIO(shot)) for shot in shots]
    width, height = screens[0].size
    picture = Image.new("RGB", (2 * width, height))
    for index, screen in enumerate(screens):
        picture.paste(screen, (index * width, 0))
    picture.thumbnail((WIDTH_PIXELS, height), Image.Resampling.LANCZOS)
    (ROOT / "docs/images").mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MEDIANCUT, kmeans=2).save(
        ROOT / "docs/images/report.png", optimize=True
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else ROOT / "jobs/results/demo/report.html")
