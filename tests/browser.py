"""Fixtures for working a page in a real browser."""

import shutil
from urllib.parse import urlsplit

import pytest

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def markup():
    """Text that HTML, Markdown or a template would act on."""
    return "</script><img src=x onerror=window.ran=1><b id=injected>**b**</b> ${window.ran=1} {{7*7}} &amp; <!--"


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    api.expect.set_options(timeout=60_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script raises, markup takes effect, or anything is asked of another host."""
    context = browser.new_context(viewport={"width": 1240, "height": 900})
    context.set_default_timeout(60_000)
    problems = []

    def is_outside(url):
        return urlsplit(url).hostname not in (None, "127.0.0.1")

    context.route(is_outside, lambda route: (problems.append(route.request.url), route.abort()))
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(error.stack))
    yield page
    injected = page.evaluate("Boolean(window.ran || document.querySelector('#injected, img[src=x]'))")
    context.close()
    assert (problems, injected) == ([], False)
