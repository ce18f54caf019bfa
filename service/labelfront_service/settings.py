"""Everything that an operator can set. Each setting is also a `LABELFRONT_*` variable."""

import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import joblib
from pydantic import BaseModel, Field, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from labelfront.readers.options import Limits
from labelfront.views.settings import ENCODERS, parse_encoders

DEFAULT_PROJECT = "default"
Secret = Annotated[SecretStr, Field(min_length=16)]


class Token(BaseModel, frozen=True, hide_input_in_errors=True):
    name: str = Field(pattern=r"^[\w.-]{1,100}$")
    project: str = Field(pattern=r"^[\w.-]{1,100}$")
    secret: Secret


class AllowedSource(BaseModel, frozen=True):
    prefix: str
    project: str | None = None  # None for every project


def _cpus() -> int:
    """How many CPUs this process may use, within a container's quota."""
    return int(joblib.cpu_count())


def _comma_separated(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _allowed_source(item: str) -> AllowedSource:
    """`prefix` or `project=prefix`. A path or URL has a slash before any `=` of its own."""
    project, equals, prefix = (part.strip() for part in item.partition("="))
    if not equals or "/" in project:
        return AllowedSource(prefix=item)
    if not project or not prefix:
        raise ValueError("write each source as prefix or project=prefix")
    return AllowedSource(prefix=prefix, project=project)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LABELFRONT_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    home: Path = Path("~/.labelfront")
    database_url: SecretStr | None = None
    storage_url: str | None = None

    host: str = "127.0.0.1"
    port: int = Field(8000, ge=0, le=65535)
    api_processes: int = Field(1, ge=1, le=256)
    token: Secret | None = None
    tokens: Annotated[list[Token], NoDecode] = []
    allowed_sources: Annotated[list[AllowedSource], NoDecode] = []
    encoders: Annotated[dict[str, str], NoDecode] = parse_encoders(ENCODERS)

    workers: int = Field(default_factory=_cpus, ge=1)
    ray_address: str | None = None
    runner_name: str | None = None
    lease_seconds: float = Field(15, ge=2)
    outage_seconds: float = Field(900, ge=0)
    max_running_jobs: int = Field(8, ge=1)

    max_queued_jobs: int = Field(5000, ge=1)
    max_upload_bytes: int = Field(8 * 2**30, ge=1)
    max_json_bytes: int = Field(32 * 2**20, ge=1)
    max_predict_cells: int = Field(5_000_000, ge=1)
    max_request_memory_bytes: int = Field(2 * 2**30, ge=2**28)
    model_cache_bytes: int = Field(2**30, ge=0)
    background_bytes: int = Field(64 * 2**20, ge=0)
    limits: Limits = Limits()

    log_format: Literal["json", "text"] = Field(
        default_factory=lambda: "text" if sys.stderr.isatty() else "json"
    )

    @field_validator("allowed_sources", mode="before")
    @classmethod
    def _project_and_prefix(cls, given: Any) -> Any:
        items = _comma_separated(given) if isinstance(given, str) else given
        return [_allowed_source(item) if isinstance(item, str) else item for item in items]

    @field_validator("encoders", mode="before")
    @classmethod
    def _name_and_source(cls, given: Any) -> Any:
        return parse_encoders(given) if isinstance(given, str) else given

    @field_validator("tokens", mode="wrap")
    @classmethod
    def _name_project_secret(cls, given: Any, handler: Any) -> Any:
        if isinstance(given, str):
            parts = [item.split(":", 2) for item in _comma_separated(given)]
            if any(len(part) != 3 for part in parts):
                raise ValueError("write each token as name:project:secret")
            given = [dict(zip(Token.model_fields, part, strict=True)) for part in parts]
        tokens = handler(given)
        if len({token.secret for token in tokens}) < len(tokens):
            raise ValueError("two tokens have the same secret")
        return tokens

    @field_validator("storage_url")
    @classmethod
    def _has_driver(cls, url: str | None) -> str | None:
        """Each kind of storage needs a package, such as gcsfs, and only that for S3 is included."""
        if url and "://" in url and not url.startswith("s3://"):
            import fsspec

            try:
                for protocol in url.partition("://")[0].split("::"):
                    fsspec.get_filesystem_class(protocol)
            except ImportError as error:
                raise ValueError(f"its package is missing. {error}") from error
        return url

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @property
    def all_tokens(self) -> list[Token]:
        if self.token is None:
            return self.tokens
        return [*self.tokens, Token(name="default", project=DEFAULT_PROJECT, secret=self.token)]
