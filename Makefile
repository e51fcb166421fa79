PYTHON ?= python3
BIN := .venv/bin
QUIET := --quiet --disable-pip-version-check
# .venv holds the plain package, or that with the extras and tools for development.
PLAIN := .venv/.plain
READY := .venv/.ready
WITH_EXTRAS := .[dev,cluster,databases]
PEERS := .venv/peers
MKDOCS := .venv/mkdocs
RELEASE := .venv/release
RELEASE_COMMIT := c12da68

# Otherwise each of the many short runs compiles dcrawl afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo unit test bench bench-cluster bench-text soak soak-cluster lint install constraints

demo: $(PLAIN)
	$(BIN)/dcrawl demo

unit: $(READY)
	$(BIN)/python -m pytest -n 2 --dist worksteal $(or $(TESTS),tests/unit)

# Many tests wait for paced crawls, so four processes suit two cores.
test: $(READY)
	$(BIN)/python -m pytest -n 4 --dist worksteal $(TESTS)

# Only the environments that the chosen work needs are set up.
BENCH_WORK := $(or $(WORK),release site hosts silent api oai alike scale memory inputs history table)
bench: $(READY) $(if $(filter release%,$(BENCH_WORK)),$(RELEASE)/.$(RELEASE_COMMIT)) \
		$(if $(filter site api oai,$(BENCH_WORK)),$(PEERS)/.ready)
	PYTHONPATH=tests $(BIN)/python benchmarks/bench.py $(BENCH_WORK) $(ROUNDS:%=--rounds %) $(SIZE:%=--size %)

bench-cluster: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/cluster.py $(or $(WORK),pages database opening sharing) $(SIZE:%=--size %)

bench-text: $(READY) $(MKDOCS)/.ready
	PYTHONPATH=tests $(BIN)/python benchmarks/fidelity.py $(MKDOCS)/bin/mkdocs $(TEXT)

soak: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/soak.py $(SOAK)

soak-cluster: $(READY)
	PYTHONPATH=tests $(BIN)/python benchmarks/cluster_soak $(SOAK)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports --no-logo

install: $(READY)

define install
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else \
		"dcrawl needs Python 3.11 or later; name one, as in: make demo PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	PYTHONWARNINGS=ignore $(BIN)/pip install $(QUIET) -c constraints.txt -e '$(1)'
endef

$(PLAIN): pyproject.toml constraints.txt
	$(call install,.)
	touch $@

$(READY): pyproject.toml constraints.txt
	$(call install,$(WITH_EXTRAS))
	touch $(PLAIN) $@

$(PEERS)/.ready: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install $(QUIET) -r $<
	touch $@

$(MKDOCS)/.ready:
	$(PYTHON) -m venv $(MKDOCS)
	$(MKDOCS)/bin/pip install $(QUIET) mkdocs-material==9.8.3
	touch $@

# The release, from git's history, with the versions that it pinned. It sees .venv's libraries behind its own, so pip
# adds only those that have since been dropped or changed.
LIBRARIES = -c 'import sysconfig; print(sysconfig.get_path("purelib"))'
$(RELEASE)/.$(RELEASE_COMMIT): $(READY)
	$(BIN)/python -m venv --clear --without-pip $(RELEASE)
	$(BIN)/python $(LIBRARIES) > "$$($(RELEASE)/bin/python $(LIBRARIES))/shared.pth"
	git archive --prefix source/ --output $(RELEASE)/source.tar $(RELEASE_COMMIT)
	tar --extract --file $(RELEASE)/source.tar --directory $(RELEASE)
	$(RELEASE)/bin/python -m pip install $(QUIET) -c $(RELEASE)/source/constraints.txt $(RELEASE)/source
	touch $@

# Pins whatever is installed. Upgrade with pip first, and run the tests after.
constraints:
	(echo '# The versions that dcrawl is tested with. Written by `make constraints`.'; \
		$(BIN)/pip freeze --all --exclude-editable --exclude pip --exclude torch) > constraints.txt
