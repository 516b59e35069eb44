name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    strategy:
      fail-fast: false
      matrix:
        # The runners' processors vary, so each job says whether the tests are to find bfloat16.
        include:
          - { os: ubuntu-latest, bfloat16: "on" }
          - { os: ubuntu-latest, bfloat16: "off" }
          - { os: macos-latest, bfloat16: "off" }
          - { os: windows-latest, bfloat16: "off" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      FAKE_BFLOAT16: ${{ matrix.bfloat16 }}
      # The macOS runners report a GPU that they often cannot use. With this, Lightning chooses the CPU.
      DISABLE_MPS: "1"
    # Each step has one command, because PowerShell goes on after a command that fails.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt

      # PyPI's torch for Linux brings gigabytes of CUDA libraries. The next install takes its dependencies from PyPI.
      - name: Install the CPU build of torch
        if: runner.os == 'Linux'
        run: python -m pip install --no-deps --constraint constraints.txt --index-url https://download.pytorch.org/whl/cpu torch
      - name: Install OpenMP, which XGBoost needs
        if: runner.os == 'macOS'
        run: brew install libomp
      - name: Install rumorsift
        run: python -m pip install --constraint constraints.txt --editable ".[dev]"

      - run: ruff check .
      - run: ruff format --check .
      # The standard library's stubs differ between systems, and the annotations are kept true to Linux's.
      - run: mypy --platform linux
      - run: lint-imports

      - name: Run the demo
        run: rumorsift fit --config configs/demo.yaml --run_dir runs/demo
      - name: Score posts with the demo's model
        run: rumorsift predict --run_dir runs/demo --input datamodules/resources/demo_posts.csv --output runs/scored.csv

      - name: Run all the tests
        if: runner.os == 'Linux'
        run: pytest --quiet --numprocesses auto --dist worksteal
      # While CI is set, a test that needs Chromium or nginx fails without it. Only the Linux runner has them.
      - name: Run the tests that need neither Chromium nor nginx
        if: runner.os == 'macOS'
        run: env -u CI pytest --quiet --numprocesses auto --dist worksteal
      # Many of the other tests fork processes or send POSIX signals, which Windows cannot do.
      - name: Run the quick tests
        if: runner.os == 'Windows'
        shell: bash
        run: env -u CI pytest --quiet -m quick
