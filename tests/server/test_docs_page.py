import pytest
from browser import browser, page  # noqa: F401
from servers import running

from hf_hierzs.classifier import Classifier

pytest.importorskip("fastapi")

from hf_hierzs.server.api import RequestLimits, create_api


@pytest.mark.slow
def test_the_front_page_leads_to_a_form_that_works_with_no_internet(tiny_embedding, shops, page):  # noqa: F811
    with running(create_api(Classifier.load(tiny_embedding, taxonomy=shops), RequestLimits(1, 10, 10))) as address:
        page.goto(address)
        page.get_by_text("Classify a text, a row of fields").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        assert '"suggestions"' in page.locator(".live-responses-table .highlight-code").first.inner_text()
