PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint protos

demo: .venv/.installed
	$(BIN)/python -m build.all

test: .venv/.installed-test
	$(BIN)/python -m pytest -n 2 --dist loadfile

lint: .venv/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

protos:
	protoc --python_out=. client/messages.proto serve/server/config.proto

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/.installed-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
