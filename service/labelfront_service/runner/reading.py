"""Reads a dataset that was too large for the request, or was given by URL."""

from labelfront_service import datasets, tables
from labelfront_service.runner.errand import Errand


def read_dataset(errand: Errand) -> None:
    service, lease = errand.service, errand.lease
    info, sha256 = datasets.read_source(service, lease.row, service.storage / lease.folder)
    update = tables.datasets.update().where(tables.datasets.c.id == lease.id)
    update = update.values(
        state="ready", folder=lease.folder, info=info.model_dump(), sha256=sha256
    )
    errand.commit(lambda connection: connection.execute(update))
