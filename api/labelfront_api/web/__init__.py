"""The web page. It is rendered here, and changes things only through the JSON API."""

from fastapi import APIRouter

from labelfront_api.web import assets, compare, home, job, label, session, try_out

router = APIRouter(include_in_schema=False)
for module in (assets, session, home, job, label, try_out, compare):
    router.include_router(module.router)
