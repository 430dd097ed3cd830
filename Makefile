# Keep to what GNU Make 3.81 knows, as macOS ships that.
VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
version_of = $(shell $(1) -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null)

define NO_PYTHON
this needs Python $(VERSION), and `$(PYTHON)` is absent or another version.
Get it with `uv python install $(VERSION)`, `brew install python@$(VERSION)` or from python.org.
If it is not on the PATH as python$(VERSION), add PYTHON=/path/to/it to the make command
endef

.PHONY: demo test quick lint bench calibrate clean
# Two pips must not write to .venv at once.
.NOTPARALLEL:

demo: .venv/installed
	$(BIN)/heldout demo demo

test: .venv/installed-test .venv/installed-mcmc .venv/installed-dask
	$(BIN)/pytest -q -n auto

quick: .venv/installed-test .venv/installed-mcmc .venv/installed-dask
	$(BIN)/pytest -q -n auto -m "not slow"

# mypy and import-linter need the three folders under their import names.
lint: .venv/installed-lint .venv/installed-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typing/heldout
	ln -sf ../../../cli ../../../engine ../../../schemas ../../../cli/api/__init__.py build/typing/heldout/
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

# A .venv of another Python is made anew, however recent it is.
ifneq ($(call version_of,$(BIN)/python),$(VERSION))
.PHONY: .venv/pyvenv.cfg
endif

.venv/pyvenv.cfg:
	$(if $(filter $(VERSION),$(call version_of,$(PYTHON))),,$(error $(NO_PYTHON)))
	$(PYTHON) -m venv --clear .venv

.venv/installed: pyproject.toml .venv/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
