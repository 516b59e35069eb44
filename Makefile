PYTHON ?= python3
GRID ?= default
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PYTEST_OPTIONS := --quiet --numprocesses auto --maxprocesses 4 --dist worksteal
PYTEST := $(BIN)/pytest $(PYTEST_OPTIONS)
OLDEST_VENV ?= .venv-oldest
OLDEST_TESTS ?= -m quick
# The lower bounds in pyproject.toml, as exact versions.
OLDEST := $(shell sed -nE 's/^ *"(torch|transformers)>=([0-9.]+).*/\1==\2/p' pyproject.toml)

.DEFAULT_GOAL := help
.PHONY: help install demo test test-quick test-slow test-oldest lint check reference reproduce bench-gpu

help: ## List these targets. Each of the others installs the project first, if it has to.
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

install: $(INSTALLED) ## Install the project into .venv, with the versions in constraints.txt.

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	@# pip would compile on one core. Some packages ship files that are not meant to compile.
	$(BIN)/python -m compileall -qq -j 0 $(VENV) || true
	touch $@

demo: $(INSTALLED) ## Run five rounds of active learning on invented posts.
	$(BIN)/rumorsift fit --config configs/demo.yaml

test: $(INSTALLED) ## Run all the tests but the slow ones. They need no data and no network.
	$(PYTEST) -m "not slow"

test-quick: $(INSTALLED) ## Run only the tests that are marked as quick.
	$(PYTEST) -m quick

test-slow: $(INSTALLED) ## Run the slow tests: those with a browser, several ranks or a faked GPU, and other long ones.
	$(PYTEST) -m slow

$(OLDEST_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(OLDEST_VENV)
	$(OLDEST_VENV)/bin/python -m pip install --quiet $(OLDEST) --editable ".[dev]"
	touch $@

test-oldest: $(OLDEST_VENV)/.installed ## Run the quick tests with the oldest supported torch and transformers.
	$(OLDEST_VENV)/bin/pytest $(PYTEST_OPTIONS) $(OLDEST_TESTS)

lint: $(INSTALLED) ## Check the style, the types and the direction of imports.
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test test-slow ## Run the linters and then all the tests.

reference: $(INSTALLED) ## Build docs/reference.md from the docstrings.
	$(BIN)/python scripts/reference.py

reproduce: $(INSTALLED) ## Repeat the DDT paper's study, which takes hours. GRID=full runs the larger grid.
	$(BIN)/python benchmarks/reproduce.py --grid $(GRID) $(OPTIONS)

bench-gpu: $(INSTALLED) ## Check a GPU's results against the CPU's, and time it beside other libraries.
	$(BIN)/python benchmarks/gpu.py $(OPTIONS)
