PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# The workers fill the cores, so threads within them would only wait for each other.
PYTEST := OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist worksteal
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --upgrade --compile-bytecode

.PHONY: demo test test-slow coverage lowest newest lint docs notebooks bench accuracy

demo: $(VENV)/.probreg
	mkdir -p reports
	$(BIN)/probreg compare data/penguins.csv "body_mass_g ~ flipper_length_mm + species + sex" \
		--seed 1 --report reports/penguins.html
	$(BIN)/probreg compare data/breast_cancer.csv "malignant ~ radius + texture + smoothness" \
		--seed 1 --report reports/breast_cancer.html

test: $(VENV)/.extra-test
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(VENV)/.extra-test
	$(PYTEST) -m slow $(ARGS)

# Both suites; and then the kernels as Python, since machine code leaves no trace of its lines.
coverage: $(VENV)/.extra-coverage
	$(PYTEST) --cov --cov-report= $(ARGS)
	NUMBA_DISABLE_JIT=1 $(PYTEST) -m kernels --cov --cov-append

lint: $(VENV)/.extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.extra-docs
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs . build/site
	@echo "Open build/site/docs/index.html"

# ARGS="--output-dir DIR" runs them without touching the committed copies.
notebooks: $(VENV)/.extra-notebooks
	ls -r notebooks/*.ipynb | PATH="$(abspath $(BIN)):$$PATH" xargs -n 1 -P 2 jupyter nbconvert \
		--to notebook --execute $(or $(ARGS),--inplace) --ExecutePreprocessor.record_timing=False

# The peers get an environment of their own. ARGS chooses rows: see benchmarks/speed.py --help.
bench:
	$(MAKE) VENV=.venv-bench .venv-bench/.extra-bench
	.venv-bench/bin/python -m benchmarks.speed $(ARGS)

accuracy: $(VENV)/.extra-test
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.probreg: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# The lowest declared version of each direct dependency, in VENV; `make test` then uses those.
lowest: | $(BIN)/uv
	$(UV_INSTALL) --resolution lowest-direct --requirements pyproject.toml --extra test --editable .
	touch $(VENV)/.extra-test

# The newest version of all that the other targets need, in one go.
newest: | $(BIN)/uv
	$(UV_INSTALL) --editable ".[test,lint,notebooks,docs]"
	touch $(VENV)/.probreg $(addprefix $(VENV)/.extra-,test lint notebooks docs)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

$(VENV)/.extra-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@
