"""The pages of what release 0.1.0 stored."""

from tests.released import Released


def test_every_page_of_every_method_opens(idle, tmp_path):
    released = Released(tmp_path)
    api, _ = idle()
    ids = [released.id(name) for name in released.jobs]
    pages = [f"/jobs/{id}{rest}" for id in ids for rest in ("", "/labels/0", "/try", "/score")]
    pages += [f"/compare?job={ids[0]}&job={id}" for id in ids[:3]]
    pages += [f"/new?dataset={released.id(name)}" for name in released.datasets]
    failed = {page: code for page in pages if (code := api.http.get(page).status_code) != 200}
    assert failed == {}
