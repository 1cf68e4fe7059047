# Needs Python 3.11 or newer. `make CONFIG=paper` runs another config.
VENV ?= .venv
CONFIG ?= quick
ifeq ($(OS),Windows_NT)  # from Git Bash
PYTHON ?= python
BIN := $(VENV)/Scripts
else
PYTHON ?= python3
BIN := $(VENV)/bin
endif

.PHONY: benchmark install test lint speed docs pictures
benchmark: install
	$(BIN)/prismless benchmark --config $(CONFIG)

install: $(VENV)/installed

test: install
	$(BIN)/pytest -n 2 --dist loadfile

docs: install
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

# The README's pictures come from the gallery.
pictures: docs
	cp docs/gallery/images/sphx_glr_plot_1_first_spectrum_001.png docs/pictures/spectrum.png
	cp docs/gallery/images/sphx_glr_plot_5_mosaic_camera_001.png docs/pictures/mosaic.png

speed: install
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint envs/requirements.txt --editable '.[peers]'
	$(BIN)/python benchmarks/run.py
	$(BIN)/python benchmarks/scaling.py > results/scaling.csv

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

$(VENV)/installed: pyproject.toml envs/requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "prismless needs Python 3.11 or newer; set PYTHON=")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint envs/requirements.txt --editable '.[dev]'
	touch $@
