PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test check docs bench

demo: .venv/core
	$(BIN)/hedgerow demo

# Tests run side by side, so BLAS threads would only fight.
test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4

check: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/dev
	$(BIN)/mkdocs build --strict

bench: .venv/dev
	$(BIN)/uv pip install -q -p .venv -e '.[bench]'
	$(BIN)/python benchmarks/survey.py

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q uv

.venv/core: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e .
	touch $@

.venv/dev: pyproject.toml $(BIN)/uv
	$(BIN)/uv pip install -q --compile-bytecode -p .venv -e '.[dev]'
	touch $@ .venv/core
