import shutil
import threading
from contextlib import ExitStack

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from labelfront_api.app import create_app
from labelfront_service.context import open_service
from labelfront_service.settings import Settings
from tests.services import Api, eventually, free_port
from tests.web.visit import TIMEOUT_MS, Visit

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


# Not for the whole session: while Playwright runs, no other event loop can start in this thread.
@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser):
    """Opens a service in a fresh browser profile, and checks afterwards that all was quiet."""
    visits = []

    def start(api, **options):
        visits.append(Visit(browser, api.url, **options))
        return visits[-1]

    yield start
    for each in visits:
        each.end()


@pytest.fixture
def idle(tmp_path):
    """Starts an API with no runner, so that jobs stay as the test leaves them."""
    with ExitStack() as stack:

        def start(bearer=None, **settings):
            backend, port = open_service(Settings(home=tmp_path, **settings)), free_port()
            server = uvicorn.Server(uvicorn.Config(create_app(backend), port=port, log_config=None))
            thread = threading.Thread(target=server.run)
            thread.start()
            stack.callback(thread.join)
            stack.callback(setattr, server, "should_exit", True)
            eventually(lambda: server.started, pause=0.02)
            return stack.enter_context(Api(f"http://127.0.0.1:{port}", tmp_path, bearer)), backend

        yield start
