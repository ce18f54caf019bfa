"""The service's own functions on both databases, with no runner unless a test plays one."""

import pytest
import sqlalchemy as sa

from labelfront_service.context import open_service
from labelfront_service.settings import Settings
from labelfront_service.tables import metadata
from tests.cluster.postgres import postgres


@pytest.fixture(scope="session")
def postgres_url():
    with postgres() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def backend(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    service = open_service(Settings(home=tmp_path, database_url=url))
    yield service
    with service.database.write() as connection:
        metadata.drop_all(connection)
        connection.execute(sa.text("DROP TABLE alembic_version"))
    service.database.engine.dispose()
