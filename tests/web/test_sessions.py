"""Signing in and out: in several tabs, behind proxies, and across API processes."""

import subprocess
import sys
from contextlib import ExitStack

import httpx
import pytest
from playwright.sync_api import expect

from tests.cluster.postgres import postgres
from tests.servers import nginx
from tests.services import Api, eventually, free_port, ok, table

RED, BLUE = "r" * 20, "b" * 20
TOKENS = f"one:red:{RED},two:blue:{BLUE}"
API = """
import sys, uvicorn
from labelfront_api.app import create_app
from labelfront_service.context import open_service
from labelfront_service.settings import Settings

home, database, tokens, port = sys.argv[1:]
service = open_service(Settings(home=home, database_url=database, tokens=tokens))
uvicorn.run(create_app(service), port=int(port), log_config=None)
"""


def sign_in(tab, page, token):
    page.goto("/sign-in")
    page.get_by_label("Token").fill(token)
    tab.press("Sign in", page)
    expect(page.locator("h1")).to_have_text("No jobs yet")


def test_signing_in_and_out(idle, visit):
    api, _ = idle(RED, tokens=TOKENS)
    job = api.submit(api.dataset(), name="red's job")
    tab = visit(api)
    page, tab.refusals = tab.page, {403}
    page.goto(f"/jobs/{job}")
    page.get_by_label("Token").fill("wrong")
    tab.press("Sign in")
    expect(page.get_by_role("alert")).to_have_text("That is not a valid token.")
    tab.look("sign-in")
    page.get_by_label("Token").fill(f" {RED} ")
    tab.press("Sign in")
    expect(page.locator("h1")).to_have_text("red's job")
    tab.press("Cancel")
    expect(page.locator("header .badge")).to_have_text("cancelled")
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert RED not in cookie["value"]
    tab.look("signed-in")

    tab.press("Sign out")
    page.wait_for_url("/sign-in")
    page.goto("/")
    page.get_by_label("Token").fill(BLUE)
    tab.press("Sign in")
    expect(page.locator("h1")).to_have_text("No jobs yet")


@pytest.mark.parametrize("tls", [False, True], ids=["http", "https"])
def test_the_page_works_under_a_path_of_a_proxy(idle, visit, tmp_path, tls):
    api, _ = idle(RED, tokens=TOKENS)
    proxy = nginx(api.url, "/tools/ml", tmp_path if tls else None)
    with proxy as origin, Api(f"{origin}/tools/ml") as proxied:
        tab = visit(proxied, ignore_https_errors=True)
        tab.page.goto(f"{proxied.url}/datasets")
        tab.page.get_by_label("Token").fill(RED)
        tab.press("Sign in")
        tab.page.wait_for_url(f"{proxied.url}/datasets")
        assert [cookie["secure"] for cookie in tab.page.context.cookies()] == [tls]
        tab.press("New job")
        tab.page.get_by_role("textbox", name="Label columns").fill("y*")
        tab.drop({"data.csv": table().decode()})
        tab.press("Start training")
        tab.press("Cancel")
        expect(tab.page.locator("header .badge")).to_have_text("cancelled")
        tab.press("Delete")
        expect(tab.page.locator("h1")).to_have_text("No jobs yet")
        tab.press("Sign out")
        tab.page.wait_for_url(f"{proxied.url}/sign-in")


def test_pages_are_guarded_and_show_a_project_only_its_own(idle):
    red, _ = idle(RED, tokens=TOKENS)
    dataset = red.dataset(name="secret")
    job = red.submit(dataset, name="secret")
    private = [f"/jobs/{job}{rest}" for rest in ("", "/try", "/labels/0")]
    private += [f"/new?dataset={dataset}", f"/compare?job={job}&job={job}"]
    common = ["/", "/datasets", "/models", "/static/page.js", "/static/page.css"]
    with Api(red.url, token=BLUE) as blue, Api(red.url) as stranger:
        for path in private + common:
            assert stranger.http.get(path).status_code == 401
            response = blue.http.get(path)
            assert response.status_code == (404 if path in private else 200)
            assert "secret" not in response.text
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    described = ok(red.http.get("/openapi.json"))["paths"]
    assert {p for p in described if not p.startswith("/v1/")} == {"/healthz", "/readyz", "/metrics"}


def test_a_tab_never_acts_in_the_project_of_another(idle, visit):
    api, _ = idle(BLUE, tokens=TOKENS)
    tab = visit(api)
    tab.refusals = {409}
    sign_in(tab, tab.page, RED)
    tab.page.goto("/new")
    sign_in(tab, other := tab.new_tab(), BLUE)
    tab.page.get_by_role("textbox", name="Label columns").fill("y*")
    tab.drop({"data.csv": table().decode()})
    expect(tab.page.locator("#refusal")).to_contain_text("has since signed in to 'blue'")
    assert ok(api.http.get("/v1/datasets"))["items"] == []
    for page in (other, tab.page):
        tab.press("Sign out", page)
        expect(page.get_by_label("Token")).to_be_visible()


@pytest.mark.parametrize("page", ["//other.example", "/../up", "https://other.example", "/\\x"])
def test_signing_in_leads_only_to_our_own_pages(idle, page):
    api, _ = idle(tokens=TOKENS)
    answer = api.http.post("/sign-in", params={"next": page}, data={"token": RED})
    assert answer.headers["Location"] == "./"


def test_a_session_holds_and_ends_across_api_processes_on_postgresql(tmp_path):
    with ExitStack() as stack:
        database, urls = stack.enter_context(postgres()), []
        for port in (free_port(), free_port()):
            command = [sys.executable, "-c", API, str(tmp_path), database, TOKENS, str(port)]
            stack.callback(stack.enter_context(subprocess.Popen(command)).terminate)
            urls.append(f"http://127.0.0.1:{port}")
        browser = stack.enter_context(httpx.Client(trust_env=False, timeout=120))
        for url in urls:
            eventually(lambda url=url: browser.get(f"{url}/healthz").is_success)
        browser.post(f"{urls[0]}/sign-in", data={"token": RED})
        copied = {"Cookie": "; ".join(map("=".join, browser.cookies.items()))}
        assert "No jobs yet" in browser.get(f"{urls[1]}/").text
        browser.post(f"{urls[1]}/sign-out")
        assert [browser.get(f"{url}/v1/jobs", headers=copied).status_code for url in urls] == [
            401
        ] * 2
