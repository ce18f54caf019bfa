import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from labelfront_service.context import open_service
from labelfront_service.database import Database, now
from labelfront_service.errors import DiskFull, ServiceError, Unavailable
from labelfront_service.settings import Settings
from labelfront_service.tables import metadata, trash
from tests.servers import pgbouncer
from tests.services import free_port


def test_the_migrations_build_the_tables_that_the_code_uses(backend):
    with backend.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_the_clock_is_seconds_since_the_epoch(backend):
    with backend.database.read() as connection:
        assert connection.scalar(sa.select(now())) == pytest.approx(time.time(), abs=60)


def test_a_newer_database_is_refused(backend):
    with backend.database.write() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(ServiceError, match="newer Labelfront"):
        backend.database.migrate()


def test_writers_of_several_processes_never_lose_an_update(backend):
    with backend.database.write() as connection:
        connection.execute(trash.insert().values(owner="counter", due=0))

    def count(_):
        database = Database(backend.database.engine.url)
        for _ in range(25):
            with database.write() as connection:
                due = connection.scalar(sa.select(trash.c.due).with_for_update())
                connection.execute(trash.update().values(due=due + 1))
        database.engine.dispose()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    with backend.database.read() as connection:
        assert connection.scalar(sa.select(trash.c.due)) == 100


def test_a_database_that_is_away_is_unavailable():
    database = Database(sa.make_url(f"postgresql://me:hidden@127.0.0.1:{free_port()}/none"))
    with pytest.raises(Unavailable) as caught, database.read():
        pass
    assert "hidden" not in str(caught.value)


def test_a_full_database_says_so(tmp_path):
    database = open_service(Settings(home=tmp_path / "odd ?#% name")).database

    def overfill():
        with database.write() as connection:
            connection.exec_driver_sql("PRAGMA max_page_count = 1")
            connection.execute(trash.insert().values(owner="x" * 10**6, due=0))

    with pytest.raises(DiskFull):
        overfill()


def test_the_options_in_the_url_hold_beside_ours(postgres_url):
    query = "?options=-c%20statement_timeout%3D77s&connect_timeout=9"
    database = Database(sa.make_url(postgres_url + query))
    with database.write() as connection:
        settings = ("statement_timeout", "idle_in_transaction_session_timeout")
        assert [connection.scalar(sa.text(f"SHOW {name}")) for name in settings] == ["77s", "10s"]
        given = connection.connection.driver_connection.info.get_parameters()["connect_timeout"]
    database.engine.dispose()
    assert given == "9"


@pytest.mark.parametrize("backend", ["postgresql"], indirect=True)
def test_clients_can_share_a_session_of_pgbouncer(backend, postgres_url):
    with pgbouncer(postgres_url) as url:
        clients = [Database(sa.make_url(url)) for _ in range(2)]
        for database in clients * 10:  # often enough for psycopg to prepare its statements
            database.migrate()
            with database.write() as connection:
                connection.execute(trash.insert().values(owner="job", due=0))
        with clients[0].read() as connection:
            assert len(connection.execute(trash.select()).all()) == 20
            assert connection.scalar(sa.text("SHOW idle_in_transaction_session_timeout")) == "0"
        for database in clients:
            database.engine.dispose()


def test_an_old_sqlite_is_named_and_is_no_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(ServiceError, match=r"needs 3\.35") as caught:
        open_service(Settings(home=tmp_path))
    assert not isinstance(caught.value, Unavailable)
