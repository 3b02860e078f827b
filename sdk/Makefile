PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/python -m pip
INSTALL := install --quiet --no-deps
BUILD := $(INSTALL) --no-build-isolation
SOURCES := pyproject.toml meson.build meson.options \
	$(shell find src -name '*.py' -o -name '*.pxd')
export PATH := $(BIN):$(PATH)
# Tests and benchmarks start many interpreters, which should find their bytecode.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: test lint bench install clean

## test: against a build with bounds checks. GENEVA_TEST_SERVER names that program, if you have it
test: build/checked/installed .venv/agent/installed
	PYTHONPATH=$(CURDIR)/build/checked/site $(BIN)/python -m pytest $(ARGS)

## lint: ruff on everything, mypy on the source
lint: .venv/lint.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

## bench: against an optimised build. ARGS picks from spans, pool, logs, geneva and startup
bench: install .venv/bench.installed
	$(BIN)/python -m benchmarks $(ARGS)

## install: an optimised build, in .venv
install: .venv/release.installed

clean:
	rm -rf .venv build

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/test.installed: requirements/test.txt | $(BIN)/python
	$(PIP) $(INSTALL) --no-compile --requirement $<
	touch $@

.venv/lint.installed .venv/bench.installed: .venv/%.installed: requirements/%.txt .venv/test.installed
	$(PIP) $(INSTALL) --no-compile --requirement $<
	touch $@

.venv/agent/installed: requirements/agent.txt | $(BIN)/python
	$(BIN)/python -m venv --without-pip .venv/agent
	$(PIP) --python .venv/agent/bin/python $(INSTALL) --no-compile --requirement $<
	touch $@

build/checked/installed: .venv/test.installed $(SOURCES)
	$(PIP) $(BUILD) --upgrade --target build/checked/site -Cbuild-dir=build/checked/meson \
		-Csetup-args=-Dchecked=true .
	touch $@

.venv/release.installed: .venv/test.installed $(SOURCES) benchmarks/storage_cycle.py
	$(PIP) $(BUILD) --force-reinstall -Cbuild-dir=build/release -Csetup-args=-Dbenchmarks=true .
	touch $@
