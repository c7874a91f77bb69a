PYTHON ?= python3
PORT ?= 8080
BIN := .venv/bin
DATA ?= $(or $(TOKENPROOF_SHARED),../shared)/data

# Packages are installed uncompiled, so without a cache every process would compile torch again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: server server-setup demo demo-llm test controls examples bench lint docs packaging setup

demo: setup
	$(BIN)/tokenproof demo

demo-llm: setup
	$(BIN)/tokenproof demo-llm

# Large batches of 32-bit numbers are what conda-forge's build computes quickly.
server: server-setup
	.llama/bin/llama-server --model .llama/smollm2.gguf --alias smollm2 --port $(PORT) --parallel 32 \
		--ctx-size 16384 --flash-attn off --cache-type-k f32 --cache-type-v f32 --cache-ram 0

server-setup: .llama/smollm2.gguf

.llama/smollm2.gguf: scripts/to_gguf.py | setup
	sh scripts/set-up-server.sh .llama $(BIN)/python

test: setup
	$(BIN)/pytest --numprocesses auto --dist worksteal

controls: setup
	TOKENPROOF_SEEDS=100 $(BIN)/pytest --numprocesses auto tests/audit/test_controls.py
	TOKENPROOF_SEEDS=200 TOKENPROOF_FIRST_SEED=1000 $(BIN)/pytest --numprocesses auto --dist loadfile \
		tests/shortcuts/test_gate_controls.py tests/adapters/test_any_wrapper.py
	$(BIN)/pytest -m slow --ignore tests/interface/test_docs.py

examples: setup server-setup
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
