PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint bench bench-window pictures

demo: $(VENV)/.installed
	$(BIN)/visgym-jax rollout jigsaw/hard --num-envs 1024 --policy oracle --out out/demo

test: $(VENV)/.installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

bench-window: $(VENV)/.installed
	$(BIN)/python -m benchmarks.window $(ARGS)

pictures: $(VENV)/.installed
	$(BIN)/python docs/draw_pictures.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
