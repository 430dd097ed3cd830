PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint bench clean

demo: .venv/installed
	$(BIN)/heldout rules cli/examples/rules/spec.yaml -o demo/rules
	$(BIN)/heldout select cli/examples/select/spec.yaml -o demo/select
	$(BIN)/heldout link scale cli/examples/link/last_year.yaml -o demo/link/last_year
	$(BIN)/heldout link scale cli/examples/link/this_year.yaml -o demo/link/this_year
	$(BIN)/heldout link fit cli/examples/link/link.yaml -o demo/link/fit \
		--set hub.artifact=demo/link/last_year --set spoke.artifact=demo/link/this_year \
		--set judge.artifact=demo/link/last_year
	$(BIN)/heldout link predict cli/examples/link/score.yaml -o demo/link/score --set fit=demo/link/fit
	$(BIN)/heldout kernels cli/examples/kernels/spec.yaml -o demo/kernels
	$(BIN)/heldout screen cli/examples/screen/spec.yaml -o demo/screen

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

clean:
	rm -rf .venv build demo *.egg-info

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
