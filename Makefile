PYTHON ?= python3
NEWEST_PYTHON ?= 3.13
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
PYTEST := $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-all test-lowest test-newest lint constraints

demo: .venv/.demo
	$(BIN)/tmrca simulate demo -o jobs/data/demo
	$(BIN)/tmrca run jobs/demo.yaml
	$(BIN)/tmrca simulate compare jobs/demo.yaml

test: .venv/.dev
	$(PYTEST) -m 'not statistical' $(PYTEST_ARGS)

test-all: .venv/.dev
	$(PYTEST) $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm install --silent --no-audit --no-fund
	npm run --silent lint

# These need uv. Each makes an environment of its own, with no constraints. The tools for testing stay new.
test-lowest:
	mkdir -p build
	uv pip compile pyproject.toml --extra simulate --extra s3 --extra gateway --resolution lowest-direct \
		--no-deps --python-version 3.11 --quiet --no-header --no-annotate --output-file build/lowest.txt
	uv venv --quiet --clear --python 3.11 build/lowest
	uv pip install --quiet --python build/lowest --constraint build/lowest.txt --editable '.[dev]'
	$(MAKE) test BIN=build/lowest/bin --assume-old .venv/.dev

test-newest:
	uv venv --quiet --clear --python $(NEWEST_PYTHON) build/newest
	uv pip install --quiet --python build/newest --upgrade --editable '.[dev]'
	$(MAKE) test BIN=build/newest/bin --assume-old .venv/.dev

constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --quiet \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[simulate]'
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch $@
