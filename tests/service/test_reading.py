from labelfront.stages.tasks import LocalExecutor
from labelfront_service import datasets, reading
from labelfront_service.context import open_service
from labelfront_service.records import Caller
from labelfront_service.settings import Settings
from tests.services import table


def test_the_workers_of_a_cluster_read_a_path_that_only_the_runner_sees(tmp_path):
    file = tmp_path / "data.csv"
    file.write_bytes(table())

    class Elsewhere(LocalExecutor):
        def completed(self, tasks):
            file.unlink(missing_ok=True)
            return super().completed(tasks)

    settings = Settings(home=tmp_path / "home", allowed_sources=str(file), ray_address="auto")
    service = open_service(settings)
    row = datasets.create(service, Caller("red"), datasets.NewDataset(url=str(file), labels="y*"))
    info, _ = reading.read(Elsewhere(), service, row, "read")
    assert info.unpack().rows == 300
    assert not [name for name in (service.storage / "read").sizes() if "source" in name]
