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
    # Routing each request through Playwright would block other hosts too, but it turns the cache off and is slow.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def markup():
    """Text that HTML, Markdown or a template would act on."""
    return "</script><img src=x onerror=window.ran=1><b id=injected>**b**</b> ${window.ran=1} {{7*7}} &amp; <!--"


@pytest.fixture(scope="module")
def browser():
    """One window for a module's tests, so that they share its cache."""
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    api.expect.set_options(timeout=20_000)
    with api.sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        context = launched.new_context(viewport={"width": 1240, "height": 900}, reduced_motion="reduce")
        context.set_default_timeout(20_000)
        yield context


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script raises, markup takes effect, or anything is asked of another host."""
    problems = []

    def note_if_outside(request):
        if not request.url.startswith("blob:") and urlsplit(request.url).hostname not in (None, "127.0.0.1"):
            problems.append(request.url)

    page = browser.new_page()
    page.on("request", note_if_outside)
    page.on("pageerror", lambda error: problems.append(error.stack))
    yield page
    injected = page.evaluate("Boolean(window.ran || document.querySelector('#injected, img[src=x]'))")
    if page.url.startswith("http"):
        page.evaluate("localStorage.clear()")
    for tab in browser.pages:
        tab.close()
    assert (problems, injected) == ([], False)
