PYTHON ?= python3
BIN := .venv/bin
DATA ?= data

.PHONY: demo test lint benchmarks clean

demo: .venv/.installed
	$(BIN)/stream-dre demo

test: .venv/.installed-test
	$(BIN)/pytest

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.installed-benchmarks
	$(BIN)/python -m benchmarks $(DATA)

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
