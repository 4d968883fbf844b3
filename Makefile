PYTHON ?= python3
BIN := .venv/bin

OPEN3D_NEEDS := libusb-1.0-0 libgl1 libegl1 libegl-mesa0 libgl1-mesa-dri

.PHONY: demo test lint docs open3d-libraries

demo: .venv/.demo open3d-libraries
	$(BIN)/lidaranchors demo

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/.dev
	$(BIN)/zensical build --strict

# Only root can install them; for anyone else, the demo prints the line to run.
open3d-libraries:
	@if [ "$$(id -u)" = 0 ] && command -v apt-get > /dev/null && ! dpkg -s $(OPEN3D_NEEDS) > /dev/null 2>&1; then \
	  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq $(OPEN3D_NEEDS) > /dev/null || true; \
	fi

$(BIN)/python:
	$(PYTHON) -m venv .venv

# Open3D has no build for some platforms; the demo then draws its BEV picture alone.
.venv/.demo: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[view]' || $(BIN)/python -m pip install -q -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e '.[dev]'
	$(BIN)/python -m pip install -q --no-deps nuscenes-devkit==1.2.0
	touch $@
