"""Where an encoder's files come from: a folder, or the Hugging Face Hub."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path

from labelfront_runtime.errors import InputError
from labelfront_runtime.views.encoder import need_libraries

# It takes a path within the source, and gives None where the source has no such file.
Reader = Callable[[str], bytes | None]

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_hub_client = threading.Lock()  # a process has one


def reader_of(name: str, source: str) -> Reader:
    folder = Path(source).expanduser()
    if folder.is_dir() or source.startswith(("/", ".", "~")):
        return partial(_from_folder, name, folder)
    model, _, revision = source.partition("@")
    return partial(_from_hub, name, model, revision or None)


def unavailable(name: str, cause: str) -> InputError:
    return InputError("encoder_unavailable", f"The encoder {name!r} could not be fetched: {cause}")


def _from_folder(name: str, folder: Path, file: str) -> bytes | None:
    if not folder.is_dir():
        raise unavailable(name, "its folder does not exist on the host that fetches it.")
    if not (folder / file).is_file():
        return None
    content = (folder / file).read_bytes()
    if content.startswith(_LFS_POINTER):
        raise unavailable(name, f"{file} is a Git LFS pointer. Run `git lfs pull` in its folder.")
    return content


def _from_hub(name: str, model: str, revision: str | None, file: str) -> bytes | None:
    need_libraries("huggingface_hub")
    import huggingface_hub as hub
    from huggingface_hub import constants
    from huggingface_hub.errors import (
        GatedRepoError,
        RepositoryNotFoundError,
        RevisionNotFoundError,
    )

    # Otherwise the client tells the Hub which libraries and tools this machine has.
    constants.HF_HUB_DISABLE_TELEMETRY = True
    with _hub_client:
        try:
            return Path(hub.hf_hub_download(model, file, revision=revision)).read_bytes()
        except GatedRepoError as error:
            cause = f"{model} is gated. Accept its terms on the Hub, and set HF_TOKEN."
            raise unavailable(name, cause) from error
        except RepositoryNotFoundError as error:
            cause = f"the Hub has no model {model}, or it is private and HF_TOKEN does not open it."
            raise unavailable(name, cause) from error
        except RevisionNotFoundError as error:
            raise unavailable(name, f"{model} has no revision {revision}.") from error
        except Exception as error:  # of the Hub, of its HTTP client, or of the disk
            # A mirror's 404 arrives as the cause of another error.
            answer = getattr(error, "response", getattr(error.__cause__, "response", None))
            if getattr(answer, "status_code", None) == 404 or _known_missing(model, revision, file):
                return None
            cause = (str(error.__cause__ or error).splitlines() or [type(error).__name__])[0]
            raise unavailable(name, f"{model} could not be downloaded. {cause}") from error
        finally:
            hub.close_session()  # No connection to another host outlasts the fetch.


def _known_missing(model: str, revision: str | None, file: str) -> bool:
    """Whether the cache notes that the Hub lacks the file. Offline, a cached model is whole."""
    import huggingface_hub as hub

    in_cache = partial(hub.try_to_load_from_cache, model, revision=revision)
    if hub.is_offline_mode():
        return isinstance(in_cache("tokenizer.json"), str)
    return in_cache(file) is hub._CACHED_NO_EXIST
