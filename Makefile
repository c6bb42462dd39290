# Each target creates the environment that it needs. PYTHON must be 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-long test-slow lint

demo: $(VENV)/installed
	$(BIN)/hf-agn train recipes/support_messages.csv --output demo-model --overwrite
	$(BIN)/hf-agn predict demo-model recipes/new_messages.txt | paste - recipes/new_messages.txt

# Each tiny training writes, syncs and deletes its checkpoints, and a disk makes that a quarter of
# its time. So the files go to memory where 4 GB of it are free. The long tests use the disk.
IN_MEMORY = $(shell df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 && $$4 > 4000000 { print "/dev/shm/hf-agn.XXXXXX" }')

test: $(VENV)/installed-dev
	folder=$$(mktemp -d $(IN_MEMORY)) && trap 'rm -rf "$$folder"' EXIT INT TERM && \
	TMPDIR=$$folder OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not long and not slow'

test-long: $(VENV)/installed-dev
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'long and not slow'

test-slow: $(VENV)/installed-dev
	$(BIN)/pytest -m slow

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/installed
