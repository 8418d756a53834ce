"""A real Chromium for tests that drive pages."""

import shutil
from contextlib import closing, contextmanager

from playwright.sync_api import expect, sync_playwright

EXECUTABLE_NAMES = ["chromium", "chromium-browser", "google-chrome"]
# Without these flags, Chromium contacts Google's servers at start-up.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_MS = 60_000  # enough for a loaded machine


@contextmanager
def launch_chromium():
    """The headless browser found on PATH. A thread can have one open at a time."""
    path = next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)
    assert path, f"These tests need one of {', '.join(EXECUTABLE_NAMES)} on PATH."
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=FLAGS)) as browser,
    ):
        yield browser


def create_page(browser, **options):
    """Return a page with its own cookies, for one user. `options` go to Playwright's `new_page`."""
    page = browser.new_page(**{"viewport": {"width": 1280, "height": 900}, **options})
    page.set_default_timeout(TIMEOUT_MS)
    expect.set_options(timeout=TIMEOUT_MS)
    return page
