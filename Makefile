PYTHON ?= python3
GRID ?= default
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: install demo test lint check reproduce bench-gpu

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
	@# pip would compile on one core. Some packages ship files that are not meant to compile.
	$(BIN)/python -m compileall -qq -j 0 $(VENV) || true
	touch $@

demo: $(INSTALLED)
	$(BIN)/rumorsift fit --config configs/demo.yaml

test: $(INSTALLED)
	$(BIN)/pytest --quiet --numprocesses auto --maxprocesses 4 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

check: lint test

reproduce: $(INSTALLED)
	$(BIN)/python benchmarks/reproduce.py --grid $(GRID) $(OPTIONS)

bench-gpu: $(INSTALLED)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[bench]"
	$(BIN)/python benchmarks/gpu.py $(OPTIONS)
