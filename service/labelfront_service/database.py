"""Transactions on SQLite or PostgreSQL, and the migrations that both start from."""

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, TypeAlias

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from labelfront_service.errors import DiskFull, ServiceError, Unavailable

Row: TypeAlias = sa.Row[*tuple[Any, ...]]

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x4C61_6265
_OLDEST_SQLITE = (3, 35)  # the first with RETURNING
_POSTGRES_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10"}
# A process that is paused inside a transaction must not keep its row locks. This is said in each
# transaction, since PgBouncer refuses start-up options, and shares its sessions between clients.
_POSTGRES_BEGIN = "SET LOCAL idle_in_transaction_session_timeout = '10s'"


class now(FunctionElement[float]):
    """The database's clock, which all processes share."""

    type = sa.Double()
    inherit_cache = True


@compiles(now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(now, "postgresql")
def _postgres_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM statement_timestamp()) AS double precision)"


class Database:
    def __init__(self, address: sa.URL) -> None:
        self.is_sqlite = address.get_backend_name() == "sqlite"
        # SQLite's writers poll for its one lock. Queueing them here keeps the wait fair.
        self._writer: AbstractContextManager[Any] = nullcontext()
        self._watcher: Any = None
        if self.is_sqlite:
            _check_sqlite()
            self._writer = threading.Lock()
            self.engine = sa.create_engine(address, connect_args={"timeout": 30}, max_overflow=-1)
            sa.event.listen(self.engine, "connect", _tune_sqlite)
        else:
            self.engine = sa.create_engine(
                address.set(
                    drivername="postgresql+psycopg", query={**_POSTGRES_DEFAULTS, **address.query}
                ),
                connect_args={"prepare_threshold": None},  # PgBouncer before 1.21 loses them
                pool_pre_ping=True,
                pool_size=10,
                max_overflow=5,
            )

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        with _explained(), self.engine.connect() as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """One transaction. Rows that it reads `with_for_update` stay as they are until its end."""
        with self._writer, _explained(), self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _POSTGRES_BEGIN)
            yield connection

    def version(self) -> int | None:
        """A number that every commit changes, or None if there is none to be had without waiting.

        Only SQLite has one. Call this from one thread at a time.
        """
        if not self.is_sqlite:
            return None
        import sqlite3

        try:
            if self._watcher is None:  # It counts the commits of other connections only.
                path = str(self.engine.url.database)
                self._watcher = sqlite3.connect(path, timeout=0, check_same_thread=False)
                weakref.finalize(self, self._watcher.close)
            return int(self._watcher.execute("PRAGMA data_version").fetchall()[0][0])
        except sqlite3.Error:
            return None

    def migrate(self) -> None:
        """Bring the tables up to date. Processes that start together take turns."""
        if self._is_current():
            return
        # Alembic is slow to import, and few starts need it.
        from alembic import command
        from alembic.config import Config
        from alembic.util import CommandError

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            try:
                command.upgrade(config, "head")
            except CommandError as error:
                message = f"The database was written by a newer Labelfront ({error})."
                raise ServiceError("newer_format", message) from error

    def _is_current(self) -> bool:
        """The revisions are numbered from 1, and each has a file."""
        newest = str(len([*_MIGRATIONS.glob("versions/v*.py")]))
        with self.read() as connection:
            if not sa.inspect(connection).has_table("alembic_version"):
                return False
            stored = connection.scalar(sa.text("SELECT version_num FROM alembic_version"))
        return bool(stored == newest)


def _check_sqlite() -> None:
    import sqlite3  # which a Python that serves PostgreSQL may lack

    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise ServiceError(
            "old_sqlite",
            f"This Python has SQLite {sqlite3.sqlite_version}, and Labelfront needs 3.35 or newer. "
            "Use another Python, or set LABELFRONT_DATABASE_URL to a PostgreSQL database.",
        )


def _tune_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `write` begins its own transactions
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sa.exc.TimeoutError as error:
        raise Unavailable("database_unavailable", "The database is too busy.") from error
    except sa.exc.DBAPIError as error:
        codes = {getattr(error.orig, name, None) for name in ("sqlite_errorname", "sqlstate")}
        if codes & {"SQLITE_FULL", "SQLITE_IOERR_SHMSIZE", "53100"}:
            raise DiskFull("the database") from error
        if isinstance(error, sa.exc.OperationalError) or error.connection_invalidated:
            raise Unavailable("database_unavailable", "The database cannot be reached.") from error
        raise
