import pytest

from labelfront.checksums import Damaged
from labelfront_service import models, records, tables
from labelfront_service.context import open_service
from labelfront_service.settings import Settings
from tests.released import Released


def test_a_model_that_is_deleted_while_it_is_being_loaded_is_missing(tmp_path, monkeypatch):
    id = Released(tmp_path).id("numeric-guided")
    service, checksum = open_service(Settings(home=tmp_path)), models.checksum
    job = records.get(service, tables.jobs, "default", id)

    def deleting(files):
        found = checksum(files)
        service.storage.remove(job.folder)
        return found

    monkeypatch.setattr(models, "_cache", {})
    monkeypatch.setattr(models, "checksum", deleting)
    with pytest.raises(Damaged):
        models.of(service, job)
