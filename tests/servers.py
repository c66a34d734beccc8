"""Running the web applications on loopback, in the tests' own process."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from hf_hierzs.cli import listening
from hf_hierzs.cli.main import main


@contextmanager
def running(application, port=0):
    """Yield the address of `application`."""
    uvicorn = pytest.importorskip("uvicorn")
    server = uvicorn.Server(uvicorn.Config(application, log_config=None, ws="none"))
    with listening.bind("127.0.0.1", port) as bound:
        bound.listen()
        thread = threading.Thread(target=server.run, kwargs={"sockets": [bound]})
        thread.start()
        try:
            yield f"http://127.0.0.1:{bound.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


def run_command(argv, visit, monkeypatch):
    """Run a command that serves, and `visit(address)` on a thread, which then sends SIGTERM if `visit` has not.

    Return the exit status and what `visit` returned.
    """
    run, visits = listening.run, []

    def visit_and_stop(bound, default_handler):
        wait_until(lambda: signal.getsignal(signal.SIGTERM) is not default_handler)
        try:
            return visit("http://{}:{}".format(*bound.getsockname()))
        finally:
            signal.raise_signal(signal.SIGTERM)

    def run_with_visitor(application, bound, greeting):
        # This handler takes the visitor's signal if the server has stopped already.
        before = signal.signal(signal.SIGTERM, handler := lambda *_: None)
        bound.listen()
        try:
            with ThreadPoolExecutor(1) as pool:
                visits.append(pool.submit(visit_and_stop, bound, handler))
                run(application, bound, greeting)
        finally:
            signal.signal(signal.SIGTERM, before)

    with monkeypatch.context() as patch:
        patch.setattr(listening, "run", run_with_visitor)
        status = main(argv)
    return status, visits[0].result() if visits else None


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "waited for a minute"
        time.sleep(0.01)
