"""The API and a runner's work in this process, for tests whose subject is not Ray.

It starts at once, where a real service takes several seconds.
"""

import threading
from contextlib import contextmanager

from fastapi.testclient import TestClient

from labelfront_api.app import create_app
from labelfront_service import leases, trash
from labelfront_service.context import open_service
from labelfront_service.runner.in_process import attempts
from labelfront_service.settings import Settings
from tests.services import Api

URL = "http://localhost"


@contextmanager
def in_process(home, runner_name="runner", **settings):
    service = open_service(Settings(home=home, **settings))
    try:
        with (
            running(service, runner_name),
            TestClient(create_app(service), URL, follow_redirects=False) as http,
        ):
            yield Api(URL, home, http=http)
    finally:
        service.database.engine.dispose()


@contextmanager
def running(service, runner_name="runner"):
    """Jobs run one at a time, and to their end even if they are cancelled."""
    stop = threading.Event()

    def work():
        leases.release(service, runner_name, orderly=False)
        trash.sweep(service)
        while not stop.wait(0.05):
            for attempt in attempts(service, runner_name):
                attempt.run()
                trash.sweep(service)

    runner = threading.Thread(target=work)
    runner.start()
    try:
        yield
    finally:
        stop.set()
        runner.join()
