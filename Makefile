PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench calibrate clean

demo: .venv/installed
	$(BIN)/heldout demo demo

test: .venv/installed-test .venv/installed-mcmc .venv/installed-dask
	$(BIN)/pytest -q -n auto

# mypy and import-linter need the three folders under their import names.
lint: .venv/installed-lint .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/heldout
	ln -sf ../../../cli ../../../engine ../../../schemas build/typing/heldout/
	$(BIN)/mypy
	PYTHONPATH=build/typing $(BIN)/lint-imports

# make bench ROWS="rules --seed 2"
bench: .venv/installed-bench
	$(BIN)/python benchmarks/race.py $(ROWS)

# make calibrate STUDIES="kernels" reruns one analysis; docs/calibration.md gives the time.
calibrate: .venv/installed-mcmc
	$(BIN)/python benchmarks/calibration/run.py $(STUDIES)

clean:
	rm -rf .venv build demo *.egg-info

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
