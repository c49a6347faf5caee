PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
BIN := .venv/bin
VENV := .venv/python-$(PYTHON_VERSION)
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
export HF_HUB_DISABLE_TELEMETRY := 1
export ORT_DISABLE_TELEMETRY := 1
export PIP_DISABLE_PIP_VERSION_CHECK := 1

.PHONY: demo web test lint studio constraints

demo: .venv/base
	$(BIN)/python -m redraft.demo

web: .venv/base
	$(BIN)/redraft web $(ARGS)

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

studio: .venv/studio
	LANGGRAPH_CLI_NO_ANALYTICS=1 LANGGRAPH_NO_VERSION_CHECK=true LANGSMITH_TRACING=false \
		$(BIN)/langgraph dev --no-browser

# Pins the latest releases that pyproject.toml allows. Run `make lint test` before committing them.
constraints: | $(VENV)
	$(BIN)/pip install --quiet --dry-run --ignore-installed --report .venv/report.json -e ".[dev]"
	$(BIN)/python -c 'import json; report = json.load(open(".venv/report.json", "rb")); \
		packages = [entry["metadata"] for entry in report["install"] if not entry["is_direct"]]; \
		print(*sorted("{name}=={version}".format_map(p).lower() for p in packages), sep="\n")' \
		> constraints.txt

$(VENV):
	@$(PYTHON) -V 2>/dev/null | grep -qF "Python $(PYTHON_VERSION)." || { echo \
		"Python $(PYTHON_VERSION) is required: install it with 'uv python install $(PYTHON_VERSION)' or from python.org, or run make with PYTHON=PATH." \
		>&2; exit 1; }
	$(PYTHON) -m venv --clear .venv
	touch $@

.venv/base: pyproject.toml constraints.txt $(VENV)
	$(INSTALL) -e .
	touch $@

.venv/dev .venv/studio: .venv/%: pyproject.toml constraints.txt $(VENV)
	$(INSTALL) -e ".[$*]"
	touch $@ .venv/base
