PYTHON ?= python3
VENV ?= .venv
DATA ?= data
BIN := $(VENV)/bin
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_NUM_THREADS=1 $(BIN)/pytest
BOTH_CORES := --numprocesses 2 --dist loadgroup

.PHONY: demo test test-spark test-bounds test-nojit test-wheel lint docs docs-output benchmarks clean

demo: $(VENV)/.installed
	$(BIN)/stream-dre demo

test: $(VENV)/.installed-test
	$(PYTEST) $(BOTH_CORES) --ignore tests/spark

test-spark: $(VENV)/.installed-test $(VENV)/.installed-spark
	$(PYTEST) tests/spark

# numba's cache does not record this option, so the checked kernels get a folder of their own.
test-bounds: $(VENV)/.installed-test
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(VENV)/bounds-checked \
		$(PYTEST) --numprocesses 2 --dist loadfile $$(find tests -name test_float_range.py)

test-nojit: $(VENV)/.installed-test
	NUMBA_DISABLE_JIT=1 $(PYTEST) $(BOTH_CORES) -m nojit --ignore tests/spark

test-wheel:
	$(PYTHON) .ci/try_wheel.py

lint: $(VENV)/.installed-test $(VENV)/.installed-spark $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-docs
	$(BIN)/mkdocs build --strict

docs-output: $(VENV)/.installed-test
	$(BIN)/python -m docs.regenerate

benchmarks: $(VENV)/.installed-benchmarks
	$(BIN)/python -m benchmarks $(DATA)

clean:
	rm -rf $(VENV)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
