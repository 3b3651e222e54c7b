PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint test-install test-containers test-hapi test-medplum test-monitoring bench lock

demo: .venv/installed
	$(BIN)/chartgate demo

test: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q -n auto

lint: .venv/dev-installed $(BIN)/opa $(BIN)/regal
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/opa check --strict --bundle policies
	$(BIN)/opa test --bundle policies
	$(BIN)/regal lint policies

# The demo outside the checkout, with the newest dependencies that pyproject.toml allows.
test-install: .venv/dev-installed
	scripts/test-install

# Needs Docker with Compose.
test-containers: .venv/dev-installed
	$(BIN)/pytest -q tests/containers

# Each uses the official image where Docker can pull it; else Java and Maven, or Node.
test-hapi test-medplum: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/contract --backend $(@:test-%=%)

test-monitoring: .venv/dev-installed $(BIN)/opa $(BIN)/prometheus $(BIN)/promtool
	$(BIN)/pytest -q tests/operation/monitoring/check_monitoring.py

bench: .venv/dev-installed
	$(BIN)/python -m chartgate_eval.bench $(ARGS)

lock: .venv/dev-installed
	$(BIN)/uv pip compile -q --universal --fork-strategy fewest --no-header --no-annotate pyproject.toml -o requirements.txt
	$(BIN)/uv pip compile -q --universal --fork-strategy fewest --no-header --no-annotate pyproject.toml --extra dev -c requirements.txt -o requirements-dev.txt

.venv/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -r requirements.txt -e .
	touch $@

.venv/dev-installed: .venv/installed requirements-dev.txt
	$(BIN)/pip install -q -r requirements-dev.txt
	touch $@

$(BIN)/opa $(BIN)/regal $(BIN)/prometheus $(BIN)/promtool: | .venv/installed
	$(BIN)/python scripts/link_program.py $@
