PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: demo test lint test-install test-containers test-hapi test-medplum test-monitoring bench lock
.PHONY: test-replicas test-kubernetes test-sign-in test-properties test-faults test-conformance test-evaluation fuzz

demo: .venv/installed
	$(BIN)/chartgate demo

test: .venv/dev-installed $(BIN)/opa $(BIN)/valkey-server
	$(BIN)/pytest -q -n auto

lint: .venv/dev-installed $(BIN)/opa $(BIN)/regal
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/opa check --strict --bundle --ignore examples policies
	$(BIN)/opa test --bundle --ignore examples policies
	$(BIN)/regal lint --ignore-files '**/examples/**' policies
	for folder in site-policy policies/examples/*/; do $(BIN)/chartgate policy test $$folder || exit 1; done

# The demo outside the checkout, with the newest dependencies that pyproject.toml allows.
test-install: .venv/dev-installed
	scripts/test-install

# Needs Docker with Compose.
test-containers: .venv/dev-installed
	$(BIN)/pytest -q tests/containers

# Each uses the official image where Docker can pull it; else Java and Maven, or Node.
test-hapi: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/contract/test_contract.py tests/contract/check_filters.py --backend hapi

test-medplum: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/contract --backend medplum

test-properties: .venv/dev-installed $(BIN)/opa
	PROPERTY_EFFORT=8 $(BIN)/pytest -q tests/properties tests/fuzz

test-faults: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/faults/check_*.py

test-conformance: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/conformance/check_*.py

test-evaluation: .venv/dev-installed $(BIN)/opa
	$(BIN)/pytest -q tests/evaluation/check_full.py

fuzz: .venv/dev-installed
	$(BIN)/pip install -q --upgrade --target .venv/fuzz -r tests/fuzz/requirements.txt
	PYTHONPATH=.venv/fuzz $(BIN)/python -m tests.fuzz 20

test-monitoring: .venv/dev-installed $(BIN)/opa $(BIN)/prometheus $(BIN)/promtool
	$(BIN)/pytest -q tests/operation/monitoring/check_monitoring.py

test-replicas: .venv/dev-installed $(BIN)/opa $(BIN)/valkey-server $(BIN)/nginx
	$(BIN)/pytest -q tests/replicas/check_replicas.py

test-kubernetes: .venv/dev-installed $(BIN)/opa $(BIN)/valkey-server $(BIN)/kustomize
	$(BIN)/pytest -q tests/kubernetes/check_manifests.py

test-sign-in: .venv/dev-installed $(BIN)/opa
	npm install --silent --prefix tests/sign_in/oidc_provider
	$(BIN)/pytest -q tests/sign_in/check_browser.py

bench: .venv/bench/installed $(BIN)/opa
	.venv/bench/bin/python -m chartgate_eval.bench $(ARGS)

# The gateway is measured on the same interpreter as its peer.
.venv/bench/installed: requirements.txt | $(BIN)/peer-python
	$(BIN)/peer-python -m venv .venv/bench
	.venv/bench/bin/pip install -q -r requirements.txt -c requirements-dev.txt psutil -e .
	touch $@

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

PROGRAMS := opa regal prometheus promtool valkey-server nginx kustomize peer-python
$(PROGRAMS:%=$(BIN)/%): | .venv/installed
	$(BIN)/python scripts/link_program.py $@
