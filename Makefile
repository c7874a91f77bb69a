PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(or $(TOKENPROOF_SHARED),../shared)/data

# Packages are installed uncompiled, so without a cache every process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test controls examples bench lint docs packaging setup

demo: setup
	$(BIN)/tokenproof demo

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal

controls: setup
	TOKENPROOF_SEEDS=100 $(BIN)/pytest --numprocesses auto tests/audit/test_controls.py
	TOKENPROOF_SEEDS=200 TOKENPROOF_FIRST_SEED=1000 $(BIN)/pytest --numprocesses auto --dist loadfile \
		tests/shortcuts/test_gate_controls.py tests/adapters/test_any_wrapper.py
	$(BIN)/pytest -m slow --ignore tests/interface/test_docs.py

examples: setup
	$(BIN)/pytest -m slow --durations 0 tests/interface/test_docs.py

bench: setup .venv-peers/.ready
	$(BIN)/python benchmarks/speed $(DATA) $(OPTIONS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: setup
	rm -rf site
	$(BIN)/sphinx-build --fail-on-warning --quiet docs site

packaging:
	PYTHON=$(PYTHON) sh scripts/check-packaging.sh

setup: .venv/.ready

.venv/.ready: pyproject.toml scripts/install-torch.sh
	$(PYTHON) -m venv .venv
	sh scripts/install-torch.sh $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[dev]'
	touch $@

# Two of the peers need an older transformers.
.venv-peers/.ready: benchmarks/speed/requirements.txt
	$(PYTHON) -m venv .venv-peers
	sh scripts/install-torch.sh .venv-peers/bin/pip
	.venv-peers/bin/pip install --quiet --no-compile --requirement $<
	.venv-peers/bin/pip install --quiet --no-compile --no-deps lxt==2.1 transformers-interpret==0.10.0
	touch $@
