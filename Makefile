PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --no-compile --disable-pip-version-check --constraint constraints.txt
SLOW := local or servers or browser or cluster or processes or long

.PHONY: install demo test test-slow lint docs recordings bench

install: .venv/.installed

# What a user needs. Python compiles each module when it is first imported, and most of torch's never are.
.venv/.local: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "llmabm needs Python 3.11 or later: set PYTHON=...")'
	@echo "Installing llmabm into .venv. Most of the wait is for torch."
	@$(PYTHON) -m venv .venv
	@$(INSTALL) --editable ".[local]"
	@touch $@

.venv/.docs: .venv/.local
	$(INSTALL) --editable ".[docs]"
	@touch $@

.venv/.installed: .venv/.local
	$(INSTALL) --editable ".[quantised,train,cluster,offline,dev]"
	@touch $@

demo: .venv/.local
	$(BIN)/llmabm sweep debate --preset demo --out runs/demo

recordings: install
	$(BIN)/python -m llmabm.batch.recordings

bench: install
	benchmarks/install_peers
	set -e; for name in side_by_side client population decisions phase prefill speakers quantised neighbour warm montecarlo scaling growth cluster game_master; do $(BIN)/python benchmarks/$$name.py; done

docs: .venv/.docs
	$(BIN)/python -m mkdocs build --strict
	@echo "The manual is at site/index.html"

test: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not ($(SLOW))"

test-slow: install
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "$(SLOW)"

# Neither mypy nor import-linter can follow the mapping of models/ and batch/ into the package, so they check a built copy.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --target build/typed .
	cd build/typed && ../../$(BIN)/lint-imports --no-cache --config ../../pyproject.toml
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p llmabm
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache ../../examples ../../benchmarks ../../docs/hooks
