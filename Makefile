PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
# The tests' interpreter: the packages of .venv, but Emberline built with bounds checks.
CHECKED := $(CURDIR)/build/checked-venv/bin
EDITABLE := install --quiet --no-build-isolation --no-deps --editable . -Csetup-args=-Dbaselines=true
export PATH := $(BIN):$(PATH)

.PHONY: test-ui lint-ui test-cluster services
.PHONY: install checked run test test-clients test-core test-sdk fuzz lint lint-core bench race clean

## install: set up .venv, with an optimised build that follows the source
install: .venv/installed

.venv/requirements: requirements-dev.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --requirement $<
	touch $@

.venv/installed: .venv/requirements pyproject.toml
	$(BIN)/python -m pip $(EDITABLE) -Cbuild-dir=build/release
	touch $@

checked: build/checked-venv/installed

build/checked-venv/installed: .venv/requirements pyproject.toml
	$(BIN)/python -m venv --without-pip build/checked-venv
	$(BIN)/python -c 'import site; print(site.getsitepackages()[0])' \
		> "$$($(CHECKED)/python -c 'import site; print(site.getsitepackages()[0])')/shared.pth"
	$(CHECKED)/python -m pip $(EDITABLE) --ignore-installed -Cbuild-dir=build/checked \
		-Csetup-args=-Dchecked=true
	touch $@

.venv/sdk: .venv/requirements sdk/pyproject.toml sdk/meson.build \
		$(shell find sdk/src -name '*.py' -o -name '*.pxd')
	PYTHONPATH= $(BIN)/python -m pip install --quiet --no-build-isolation --no-deps \
		--force-reinstall ./sdk -Cbuild-dir=$(CURDIR)/build/sdk
	touch $@

## run: the server, and an example service that sends it profiles, spans and logs
run: install .venv/sdk
	@exec $(BIN)/python examples/run.py $(ARGS)

## test: everything that needs no toolchain but Python's
test: install test-core test-sdk

test-core: checked
	$(CHECKED)/python -c 'import emberline'  # rebuilds, before the workers all try to
	$(CHECKED)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

## test-clients: Pyroscope's own clients against the server; needs Go, Node, a JDK and Maven
test-clients: checked
	$(MAKE) -C tests/clients PYTHON=$(BIN)/python
	$(CHECKED)/python -m pytest tests/clients $(ARGS)

## test-cluster: servers, MinIO, PostgreSQL and Dask, all real and on loopback; needs micromamba
test-cluster: checked services
	$(CHECKED)/python -m pytest tests/cluster $(ARGS)

# Outside the checkout: under root, PostgreSQL runs as nobody, who must be able to read it.
export SERVICES ?= /tmp/emberline-services-$(shell id -u)

services: .venv/cluster $(SERVICES)/bin/minio

$(SERVICES)/bin/minio:
	micromamba create --yes --quiet --prefix $(SERVICES) --override-channels --channel conda-forge \
		minio-server=2025.01.20 postgresql=18

.venv/cluster: .venv/requirements tests/cluster/requirements.txt
	$(BIN)/python -m pip install --quiet --no-compile --requirement tests/cluster/requirements.txt
	touch $@

## test-ui: the page's journeys in Chromium, which must be installed
test-ui: checked .venv/playwright .venv/sdk
	$(CHECKED)/python -m pytest tests/ui $(ARGS)

.venv/playwright: .venv/requirements tests/ui/requirements.txt
	$(BIN)/python -m pip install --quiet --no-compile --requirement tests/ui/requirements.txt
	touch $@

test-sdk:
	$(MAKE) -C sdk test

## fuzz: each reader under AddressSanitizer; needs clang. ARGS="--seconds 600 pprof jfr"
fuzz: .venv/requirements
	$(BIN)/python -m pip install --quiet --requirement fuzz/requirements.txt
	CC=clang CFLAGS=-fsanitize=address,fuzzer-no-link $(BIN)/python -m pip install --quiet \
		--no-build-isolation --no-deps --upgrade --target build/fuzz/site . \
		-Cbuild-dir=build/fuzz/meson -Csetup-args=-Dchecked=true -Csetup-args=-Db_lundef=false
	PYTHONPATH=build/fuzz/site:$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])') \
		$(BIN)/python -S -m fuzz.run $(ARGS)

## bench: every benchmark, or some: ARGS="insert flame:spread". See docs/performance.md
bench: install .venv/playwright .venv/cluster .venv/sdk
	@$(BIN)/python -m benchmarks $(ARGS)

## race: against a running Pyroscope. ARGS="--peer-url URL"; see docs/performance.md
race: install .venv/cluster
	@$(BIN)/python -m benchmarks.race $(ARGS)

## lint: ruff, mypy and the layer rule
lint: lint-core
	$(MAKE) -C sdk lint

lint-core: .venv/cluster
	ruff check .
	ruff format --check .
	mypy
	PYTHONPATH=src MESONPY_EDITABLE_SKIP=$(CURDIR)/build/release lint-imports

## lint-ui: the page's types, lint and format; needs Node
lint-ui: node_modules/.installed
	npx tsc
	npx biome check --error-on-warnings

node_modules/.installed: package.json
	npm install --no-audit --no-fund
	touch $@

clean:
	rm -rf .venv build dist
