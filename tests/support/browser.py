"""Headless Chromium and Firefox, for local files."""

import base64
import os
import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.print_page_options import PrintOptions
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FIREFOX, GECKO = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--hide-scrollbars",
    "--window-size=1280,900",
)


@contextmanager
def chromium(profile):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # Chromium does not start as root with its sandbox on.
    for flag in (*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        yield browser


@contextmanager
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    for flag in ("--headless", "--width=1280", "--height=900"):
        options.add_argument(flag)
    # The page is a local file, and the browser has no call to look for a network.
    for service in ("network.captive-portal-service", "network.connectivity-service"):
        options.set_preference(f"{service}.enabled", False)
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(GECKO)) as browser:
        yield browser


def wait_for(browser, selector):
    return WebDriverWait(browser, 60, 0.02).until(lambda _: browser.find_element(By.CSS_SELECTOR, selector))


def open_report(browser, path):
    browser.get(f"file://{path}")
    wait_for(browser, "body[data-ready]")


@contextmanager
def phone(browser, width=360):
    """For Chromium, whose window cannot be so narrow."""
    screen = {"width": width, "height": 740, "deviceScaleFactor": 1, "mobile": True}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    try:
        yield
    finally:
        browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})


def printed(browser, paper):
    """The PDF that the browser prints on this paper."""
    size_cm = getattr(PrintOptions, paper)
    if isinstance(browser, webdriver.Chrome):
        # WebDriver's own command gives up after 10 s, which a busy machine needs.
        inches = {"paperWidth": size_cm["width"] / 2.54, "paperHeight": size_cm["height"] / 2.54}
        return base64.b64decode(browser.execute_cdp_cmd("Page.printToPDF", inches)["data"])
    options = PrintOptions()
    options.set_page_size(size_cm)
    options.shrink_to_fit = False
    return base64.b64decode(browser.print_page(options))
