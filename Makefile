PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test e2e lint soak bench chart docs

demo: $(VENV)/.dev
	$(BIN)/unstale demo $(ARGS)

# The tests start hundreds of processes, which would each compile the source where Python may not save bytecode.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q functions
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

e2e: $(VENV)/.dev
	$(BIN)/python -m tests.e2e $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

chart: $(VENV)/.dev
	$(BIN)/python -m charts.generate

docs: $(VENV)/.dev
	$(BIN)/python -m docs.generate

soak: $(VENV)/.dev
	UNSTALE_TEST_LONG=1 $(BIN)/pytest -q -s tests/faults/test_interleavings.py tests/faults/test_source_interleavings.py tests/faults/test_api_contract.py
	$(BIN)/python -m tests.faults.soak $(ARGS)

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Unstale needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.dev $(VENV)/.bench: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@
