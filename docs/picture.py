"""Remakes the README's picture from the demo's report: `make demo && python -m docs.picture`."""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image
from selenium.webdriver.common.by import By

from tests.support.browser import chromium, open_report

ROOT = Path(__file__).parent.parent
WIDTH_PIXELS = 1_600


def main(report: Path) -> None:
    """Two screens side by side: the top of the page, and the haplotypes."""
    screens = []
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as browser:
        open_report(browser, report.resolve())
        browser.set_window_size(1_060, 1_130)
        for start in ("//section", "//figure[contains(h3, 'haplotypes')]"):
            element = browser.find_element(By.XPATH, start)
            browser.execute_script("arguments[0].scrollIntoView(); scrollBy(0, -16)", element)
            screens.append(Image.open(io.BytesIO(browser.get_screenshot_as_png())))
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
