"""The web page. It is rendered here, and changes things only through the JSON API."""

from fastapi import APIRouter

from labelfront_api.web import (
    assets,
    compare,
    home,
    job,
    label,
    models,
    new,
    score,
    session,
    suspects,
    try_out,
)

router = APIRouter(include_in_schema=False)
for module in (assets, session, home, models, new, job, label, suspects, try_out, score, compare):
    router.include_router(module.router)
