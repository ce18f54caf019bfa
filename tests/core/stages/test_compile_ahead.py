from labelfront import sphere
from labelfront.reports import evaluation
from labelfront.stages import compile_ahead


def test_it_reaches_the_search_and_the_last_stage(monkeypatch):
    """Its process is silent, so nothing else would show that it has broken."""
    called = set()
    for module, name in ((sphere, "update"), (evaluation, "_count")):

        def noted(*arguments, name=name, kernel=getattr(module, name)):  # noqa: B008
            called.add(name)
            return kernel(*arguments)

        monkeypatch.setattr(module, name, noted)
    compile_ahead._compile()
    assert called == {"update", "_count"}
