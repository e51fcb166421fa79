PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PEERS := .venv/peers

# Otherwise each of the many short runs compiles dcrawl afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo unit test bench bench-cluster soak lint install constraints

demo: $(READY)
	$(BIN)/dcrawl demo

unit: $(READY)
	$(BIN)/python -m pytest $(or $(TESTS),tests/unit)

# Many tests wait for paced crawls, so four processes suit two cores.
test: $(READY)
	$(BIN)/python -m pytest -n 4 --dist worksteal $(TESTS)

bench: $(READY) $(PEERS)/.ready
	PYTHONPATH=tests $(BIN)/python benchmarks/bench.py --peers $(PEERS)/bin/python $(WORK)

bench-cluster: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/cluster.py $(WORK)

soak: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/soak.py $(SOAK)

$(PEERS)/.ready: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-logo

install: $(READY)

$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"dcrawl needs Python 3.11 or later; name one, as in: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	PYTHONWARNINGS=ignore $(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[dev,cluster]'
	touch $@

# Pins whatever is installed. Upgrade with pip first, and run the tests after.
constraints:
	(echo '# The versions that dcrawl is tested with. Written by `make constraints`.'; \
		$(BIN)/pip freeze --all --exclude-editable --exclude pip --exclude torch) > constraints.txt
