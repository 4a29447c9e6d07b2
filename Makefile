PYTHON ?= python3
VENV ?= .venv
KUBERNETES ?= 1.34.3
ESBUILD := 0.28.0
ACTIONLINT := 1.7.12

BIN := $(VENV)/bin
INSTALLED := $(VENV)/installed
EXTRAS = $(shell $(PYTHON) -c "import tomllib; \
	print(*tomllib.load(open('pyproject.toml', 'rb'))['project'].get('optional-dependencies', ()), sep=',')")

# The tests use 1.34.3. Any other version has a folder of its own, and serves `make differential` alone.
ifeq ($(KUBERNETES),1.34.3)
PROGRAMS := $(HOME)/.cache/podplan-k8s
TOOLS := kubernetes-helm kustomize
else
PROGRAMS := $(HOME)/.cache/podplan-k8s-$(KUBERNETES)
endif
K8S_BIN ?= $(PROGRAMS)/bin
export K8S_BIN

ESBUILD_PREFIX := $(HOME)/.cache/podplan-esbuild-$(ESBUILD)
ACTIONLINT_PREFIX := $(HOME)/.cache/podplan-actionlint-$(ACTIONLINT)
export PATH := $(ESBUILD_PREFIX)/bin:$(ACTIONLINT_PREFIX)/bin:$(PATH)

.PHONY: demo test test-lowest test-newest lint bench differential programs esbuild actionlint bundle

# Exit 1 means that pods are Pending, which is what the example is there to show.
demo: $(INSTALLED)
	$(BIN)/podplan place -f examples/payments.yaml || [ $$? -eq 1 ]
	$(BIN)/podplan why -f examples/payments.yaml || [ $$? -eq 1 ]

test: lint
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

# Unpinned, since a pin may have no wheel for a new Python. pydantic chooses its own core.
TEST_TOOLS = $(shell sed -e '/^\#/d' -e /^pydantic_core/d -e 's/==.*//' requirements-dev.txt)
OFFLINE = -m pytest -n 2 --dist loadfile -m 'not real and not browser' $(ARGS)

test-lowest:
	$(PYTHON) -m venv $(VENV)/lowest
	$(PYTHON) tools/lowest_versions.py > $(VENV)/lowest/requirements.txt
	$(VENV)/lowest/bin/python -m pip install --quiet -r $(VENV)/lowest/requirements.txt -e ".[$(EXTRAS)]"
	$(VENV)/lowest/bin/python $(OFFLINE)

test-newest:
	micromamba create --yes --quiet --prefix $(abspath $(VENV))/newest --channel conda-forge python pip
	$(VENV)/newest/bin/python -m pip install --quiet --prefer-binary $(TEST_TOOLS) -e ".[$(EXTRAS)]"
	$(VENV)/newest/bin/python $(OFFLINE)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The last two exit 1 if a figure is over its ceiling, and both are run either way.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.live_scheduler
	$(BIN)/python -m benchmarks.churn
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.devices
	$(BIN)/python -m benchmarks.check
	$(BIN)/python -m benchmarks.sandbox
	$(BIN)/python -m benchmarks.scale
	$(BIN)/python -m benchmarks.autoscaling; status=$$?; $(BIN)/python -m benchmarks.everyday && exit $$status

differential: $(INSTALLED)
	$(BIN)/python -m tests.differential $(ARGS)

programs: $(PROGRAMS)/bin/kube-apiserver

$(PROGRAMS)/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(PROGRAMS) --channel conda-forge \
		kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd $(TOOLS)

# The pages' scripts are committed, so only someone who edits their JavaScript needs esbuild.
bundle: esbuild
	$(PYTHON) tools/bundle.py

esbuild: $(ESBUILD_PREFIX)/bin/esbuild

$(ESBUILD_PREFIX)/bin/esbuild:
	micromamba create --yes --quiet --prefix $(ESBUILD_PREFIX) --channel conda-forge esbuild=$(ESBUILD)

actionlint: $(ACTIONLINT_PREFIX)/bin/actionlint

$(ACTIONLINT_PREFIX)/bin/actionlint:
	micromamba create --yes --quiet --prefix $(ACTIONLINT_PREFIX) --channel conda-forge actionlint=$(ACTIONLINT)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e ".$(if $(EXTRAS),[$(EXTRAS)])"
	$(BIN)/python -m compileall -q src  # pip does this for a wheel, but not for an editable install
	touch $@
