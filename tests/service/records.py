from labelfront.spec import JobSpec
from labelfront_service import datasets, jobs
from labelfront_service.records import Caller
from tests.services import table

ME = Caller("default")


def add_dataset(service, caller=ME, **fields):
    file = service.settings.home / "upload.csv"
    file.write_bytes(table(rows=40))
    return datasets.create(service, caller, datasets.NewDataset(file, labels="y*", **fields))


def add_job(service, dataset=None, caller=ME):
    return jobs.submit(service, caller, JobSpec(dataset=(dataset or add_dataset(service)).id))


def stored_files(home):
    return sorted(str(p) for p in home.glob("storage/*/**/*") if p.is_file())
