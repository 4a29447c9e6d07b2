PYTHON ?= python3
VENV ?= .venv
KUBERNETES ?= 1.34.3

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

.PHONY: demo test lint bench differential programs

# Exit 1 means that pods are Pending, which is what the example is there to show.
demo: $(INSTALLED)
	$(BIN)/podplan place -f examples/payments.yaml || [ $$? -eq 1 ]
	$(BIN)/podplan why -f examples/payments.yaml || [ $$? -eq 1 ]

test: lint
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.startup
	$(BIN)/python -m benchmarks.live_scheduler
	$(BIN)/python -m benchmarks.speed $(ARGS)
	$(BIN)/python -m benchmarks.what_if
	$(BIN)/python -m benchmarks.check
	$(BIN)/python -m benchmarks.sandbox

differential: $(INSTALLED)
	$(BIN)/python -m tests.differential $(ARGS)

programs: $(PROGRAMS)/bin/kube-apiserver

$(PROGRAMS)/bin/kube-apiserver:
	micromamba create --yes --quiet --prefix $(PROGRAMS) --channel conda-forge \
		kubernetes-server=$(KUBERNETES) kubernetes-client=$(KUBERNETES) etcd $(TOOLS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(INSTALLED): pyproject.toml requirements-dev.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -r requirements-dev.txt -e ".$(if $(EXTRAS),[$(EXTRAS)])"
	touch $@
