import os
from functools import cache
from pathlib import Path

import pytest
from hypothesis import settings

# It must precede the tests that import onnxruntime themselves.
import labelfront_runtime.telemetry  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: _turn(item.nodeid))


def _turn(test):
    """Long modules start first, so that all of `make test`'s processes are busy to the end.

    The first three compile different kernels. The modules that share `service` follow while the
    fault tests still run, so that their process need not start one too.
    """
    starts = ("tests/service/test_faults", "tests/core/learners/shortlist", "tests/core/learners")
    starts += ("tests/workers", "tests/test_docs", "tests/web", "tests/api", "tests/privacy")
    starts += ("tests/core/test_estimators", "tests/service")
    return next((turn for turn, start in enumerate(starts) if test.startswith(start)), len(starts))


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which are not part of the repository."""
    if not os.environ.get("LABELFRONT_DATA"):
        pytest.skip("LABELFRONT_DATA does not name the folder of public data sets")
    return Path(os.environ["LABELFRONT_DATA"])


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """A real service with two workers, shared by the tests that do it no harm."""
    from labelfront_api.local import local_service
    from tests.services import Api

    home = tmp_path_factory.mktemp("service")
    with local_service(home, 2) as url, Api(url, home) as api:
        yield api


@pytest.fixture(scope="session")
def stored_by(tmp_path_factory):
    """`stored_by("0.2.0")` is all that this release stored, to be read only."""
    from tests.released import Released

    return cache(lambda release: Released(tmp_path_factory.mktemp("released"), release=release))


@pytest.fixture(scope="session")
def released(stored_by):
    return stored_by("0.1.0")
