from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from labelfront_api.app import create_app
from labelfront_service.context import open_service
from labelfront_service.settings import Settings
from tests.released import Released
from tests.services import Api


@pytest.fixture
def idle_api(tmp_path):
    """Makes clients of an API that has no runner, so that jobs stay queued."""
    with ExitStack() as stack:

        def make(bearer=None, **settings):
            app = create_app(open_service(Settings(home=tmp_path, **settings)))
            http = stack.enter_context(TestClient(app, "http://localhost", follow_redirects=False))
            return Api("http://localhost", tmp_path, bearer, http)

        yield make


@pytest.fixture
def old_api(idle_api, tmp_path):
    """What 0.1.0 stored, and such a client of it: finished jobs of every method, at no cost."""
    return Released(tmp_path), idle_api()
