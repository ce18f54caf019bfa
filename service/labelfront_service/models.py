"""Finished jobs' models, for prediction over HTTP. A process keeps those that it used last."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from labelfront.checksums import Damaged
from labelfront.model import Model, load_model
from labelfront.model.excerpts import stored_preprocessor, stored_schema
from labelfront.readers.files import LocalFile
from labelfront_runtime.errors import InputError
from labelfront_runtime.schema import Schema
from labelfront_runtime.views.preprocessor import Preprocessor
from labelfront_service import artifacts
from labelfront_service.context import Files, Service
from labelfront_service.database import Row
from labelfront_service.sources import checksum

NAME = "model.safetensors"
_LEAST_COST = 16 * 2**20  # a loaded model is larger than a small file


@dataclass(frozen=True)
class ModelArtifact:
    folder: str
    size: int
    sha256: str

    @classmethod
    def of(cls, job: Row) -> "ModelArtifact":
        artifact = artifacts.find(job, NAME)
        return cls(job.folder, artifact["size"], artifact["sha256"])


_cache: dict[ModelArtifact, Model] = {}  # the one used longest ago comes first


def of(service: Service, job: Row) -> Model:
    return load(service, ModelArtifact.of(job))


def schema_of(service: Files, job: Row) -> Schema:
    """How the job's model reads rows. The model is not loaded."""
    with artifacts.reading(service, job, NAME) as (read, _):
        return stored_schema(read)


def preprocessor_of(service: Service, job: Row) -> Preprocessor:
    """A large model is not loaded for it."""
    if ModelArtifact.of(job).size <= _LEAST_COST:
        return of(service, job).preprocessor
    with artifacts.reading(service, job, NAME) as (read, _):
        return stored_preprocessor(read)


def load(service: Service, stored: ModelArtifact) -> Model:
    """The cache holds `model_cache_bytes` of model files, or this one alone."""
    model = _cache.pop(stored, None)
    room = service.settings.model_cache_bytes - _cost(stored)
    while _cache and sum(map(_cost, _cache)) > room:
        del _cache[next(iter(_cache))]
    _cache[stored] = model or _read(service, stored)
    return _cache[stored]


def _cost(stored: ModelArtifact) -> int:
    return max(stored.size, _LEAST_COST)


def _read(service: Service, stored: ModelArtifact) -> Model:
    """A large model is mapped, so that the system can drop its pages. What is mapped is a copy,
    which no change in storage reaches."""
    folder, large = service.storage / stored.folder, stored.size > _LEAST_COST

    def verified(file: Path) -> Model:
        try:
            if checksum([LocalFile(file)]) == stored.sha256:
                return load_model(file, mmap=large)
        except (FileNotFoundError, InputError):
            if file.is_file():  # or else its job has been deleted, perhaps a moment ago
                raise
        raise Damaged(folder, f"{stored.folder}/{NAME}")

    if not large and (local := folder.path(NAME)):
        return verified(local)
    with TemporaryDirectory() as scratch:  # a mapped file outlives its name
        with suppress(FileNotFoundError):
            folder.download(NAME, Path(scratch, NAME))
        return verified(Path(scratch, NAME))
