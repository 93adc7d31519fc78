PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench kafka install wheel lock clean-kernels

demo: $(INSTALLED)
	$(BIN)/clicktide demo

test: $(INSTALLED)
	$(BIN)/pytest

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks

kafka:
	$(PYTHON) deploy/kafka/broker.py

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Clicktide needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	@touch $@

wheel: $(INSTALLED)
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir dist .

# Pin whatever is installed now, as the versions that the tests run on.
lock:
	$(BIN)/pip freeze --exclude-editable --exclude uv > constraints.txt

clean-kernels:
	find core streams -name '*.nb[ic]' -delete
