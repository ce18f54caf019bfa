PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# The tests start hundreds of processes, and each would compile the sources anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo serve install test test-cluster lint wheel-demo constraints

demo: install
	$(BIN)/labelfront demo

serve: install
	$(BIN)/labelfront serve

install: .venv/installed

# Three processes keep two cores busy, since a test often waits for a service or a kernel.
test: .venv/installed-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile --no-loadscope-reorder --ignore tests/cluster

# Nine hosts in network namespaces, which needs root.
test-cluster: .venv/installed-dev
	$(BIN)/pytest tests/cluster

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The demo as someone sees it who has the wheel and no checkout, and its model in the runtime alone.
wheel-demo: .venv/installed-dev
	set -e; away=$$(mktemp -d); trap 'rm -rf "$$away"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$away" >/dev/null; \
	$(PYTHON) -m venv "$$away/venv"; \
	"$$away/venv/bin/pip" install --quiet --constraint constraints.txt "$$away"/*.whl; \
	$(BIN)/python -m build --wheel --outdir "$$away/runtime" runtime >/dev/null; \
	$(PYTHON) -m venv "$$away/light"; \
	"$$away/light/bin/pip" install --quiet --constraint constraints.txt "$$away"/runtime/*.whl; \
	cp tests/check_runtime.py "$$away"; \
	cd "$$away"; venv/bin/labelfront demo; light/bin/python check_runtime.py labelfront-demo

# Needs uv. Add `UV_FLAGS=--upgrade` to move to newer versions.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --all-extras --no-header \
		--no-annotate $(UV_FLAGS) --output-file constraints.txt pyproject.toml

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "Labelfront needs Python 3.11 to 3.14: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, which takes a minute or two."
	$(INSTALL) .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	@touch $@ .venv/installed
