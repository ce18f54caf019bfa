"""Finished jobs' models, for prediction over HTTP."""

from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from labelfront.model import Model, load_model
from labelfront_service.context import Service
from labelfront_service.database import Row
from labelfront_service.storage import Storage


def of(service: Service, job: Row) -> Model:
    return _load(service.storage / job.folder)


@lru_cache(maxsize=4)  # artifacts never change
def _load(folder: Storage) -> Model:
    with TemporaryDirectory() as scratch:
        file = Path(scratch, "model.safetensors")
        folder.download(file.name, file)
        return load_model(file)
