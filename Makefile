PYTHON ?= python3
VENV ?= .venv
CORPORA ?= corpora
BIN := $(abspath $(VENV))/bin

.PHONY: demo test lint docs bench

demo: $(VENV)/.installed
	@scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	export NB_MODEL="$$scratch/model.json" && \
	nb() { printf '\n$$ nb %s\n' "$$*"; "$(BIN)/nb" "$$@"; } && \
	nb train sample_data/mail && \
	nb classify sample_data/inbox && \
	nb classify sample_data/inbox/message.txt && \
	nb explain sample_data/inbox/bike-sale.eml

test: $(VENV)/.installed-dev
	"$(BIN)/pytest" -n auto --maxprocesses 8

lint: $(VENV)/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

docs: $(VENV)/.installed
	"$(BIN)/python" docs/generate.py

bench: $(VENV)/.installed-dev
	"$(BIN)/python" bench/speed.py "$(CORPORA)" $(ONLY)

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	{ echo 'nb needs Python 3.11 or later; name one, as in PYTHON=python3.11' >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/bin/pip
	"$(BIN)/pip" install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@ $(VENV)/.installed
