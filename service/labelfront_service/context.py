"""What every part of the service works with."""

from dataclasses import dataclass

from sqlalchemy import URL, make_url

from labelfront_service import reserve
from labelfront_service.database import Database
from labelfront_service.settings import Settings
from labelfront_service.storage import Storage


@dataclass(frozen=True)
class Files:
    """The storage, and the settings by which data is read."""

    settings: Settings
    storage: Storage


@dataclass(frozen=True)
class Service(Files):
    database: Database

    def for_workers(self) -> Files:
        """What can be sent to a worker, which gets neither the database nor a token."""
        secrets: dict[str, object] = {"database_url": None, "token": None, "tokens": []}
        return Files(self.settings.model_copy(update=secrets), self.storage)


def open_service(settings: Settings, *, outage_seconds: float = 0) -> Service:
    """Connect, and bring the database up to date."""
    service = connect(settings, outage_seconds=outage_seconds)
    service.database.migrate()
    if service.database.is_sqlite:
        reserve.keep(settings.home)
    return service


def connect(settings: Settings, *, outage_seconds: float = 0) -> Service:
    home = settings.home
    if settings.database_url is None or settings.storage_url is None:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    if settings.database_url:
        database = Database(make_url(settings.database_url.get_secret_value()))
    else:
        database = Database(URL.create("sqlite", database=str(home / "labelfront.db")))
    storage = Storage(settings.storage_url or str(home / "storage"), outage_seconds)
    return Service(settings, storage, database)
