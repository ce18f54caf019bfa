"""Browser sessions. A cookie is signed with its token, so only those that were ended are stored."""

import hmac
import secrets
import time
from contextlib import suppress

import sqlalchemy as sa

from labelfront_service.context import Service
from labelfront_service.database import now
from labelfront_service.settings import Token
from labelfront_service.tables import ended_sessions

SECONDS = 12 * 3600
_CLOCK_SKEW = 3600  # between an API's clock, which ends a cookie, and the database's


def begin(token: Token) -> str:
    """A cookie that any API process can check. It expires, and dies with its token."""
    return _signed(token, f"{int(time.time()) + SECONDS}.{secrets.token_hex(16)}")


def token_of(service: Service, cookie: str) -> Token | None:
    """The cookie's token, or None unless we signed the cookie and its session is still open."""
    id = cookie.rpartition(".")[0]
    given = cookie.encode(errors="replace")
    tokens = service.settings.all_tokens
    signers = [token for token in tokens if hmac.compare_digest(given, _signed(token, id).encode())]
    if not signers or _expiry(id) <= time.time():
        return None
    with service.database.read() as connection:
        ended = connection.scalar(sa.select(sa.exists().where(ended_sessions.c.id == id)))
    return None if ended else signers[0]


def end(service: Service, cookie: str) -> None:
    if token_of(service, cookie) is None:
        return
    id, expired = cookie.rpartition(".")[0], ended_sessions.c.expires_at < now() - _CLOCK_SKEW
    with suppress(sa.exc.IntegrityError), service.database.write() as connection:  # by two at once
        connection.execute(ended_sessions.delete().where(expired))
        connection.execute(ended_sessions.insert().values(id=id, expires_at=_expiry(id)))


def _signed(token: Token, id: str) -> str:
    key, message = token.secret.get_secret_value().encode(), f"browser session {id}"
    return f"{id}.{hmac.digest(key, message.encode(errors='replace'), 'sha256').hex()}"


def _expiry(id: str) -> int:
    return int(id.partition(".")[0])
