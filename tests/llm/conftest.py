import pytest
from llm_server import loopback_llm

from hf_hierzs import LLM


@pytest.fixture
def server():
    with loopback_llm() as server:
        yield server


@pytest.fixture
def connect(server, tmp_path):
    """Return a function that makes an LLM on the loopback server, with a cache that lasts for one test."""

    def connect(**options):
        return LLM("big", **{"base_url": server.url, "cache": tmp_path / "cache", "max_retries": 2, **options})

    return connect
