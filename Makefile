# Every target sets up what it needs. PYTHON must be 3.10 or later.
# uv fetches a Python that it cannot find; one that pyenv already has needs no download.
pyenv_or = $(lastword $(1) $(wildcard $(or $(PYENV_ROOT),$(HOME)/.pyenv)/versions/$(1).*/bin/python))
PYTHON ?= python3
PYTHON_OLDEST ?= $(call pyenv_or,3.10)
# This one comes from conda-forge if there is a micromamba.
CONDA_NEWEST := .venv-conda/bin/python
PYTHON_NEWEST ?= $(if $(shell command -v micromamba),$(CONDA_NEWEST),$(call pyenv_or,3.14))
# Clusters start inside this, which leaves them no network but loopback.
CLUSTER_SANDBOX ?= tools/loopback-only
# The release of Slurm for the tests and the benchmark: 22.05, 24.11 or 26.05.
SLURM_VERSION ?= 24.11
SLURM_FOLDER := .slurm/$(SLURM_VERSION)
WITH_SLURM := PATH="$(CURDIR)/$(SLURM_FOLDER)/bin:$$PATH" $(CLUSTER_SANDBOX)

BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install --quiet --reinstall-package ipy-consolelog -e .
# An install copies these, even an editable one.
COPIED := pyproject.toml $(shell find jupyter-config -type f)
PYTEST := -m pytest -q -n 3 --dist worksteal
# `make test-versions VERSION_TESTS=tests/session` runs more.
VERSION_TESTS ?= @tests/every-version.txt
# Tests start thousands of interpreters, each of which would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick test-versions test-portable test-windows test-ray test-slurm
.PHONY: test-long test-slurm-long test-firefox test-figures test-hub lint benchmark setup programs slurm

# Jupyter would warn that the notebooks are unsigned, and of its own default for the time-out.
demo: .venv/demo.stamp
	$(BIN)/jupyter trust notebooks/*.ipynb >/dev/null
	PATH="$(BIN):$$PATH" IPY_CONSOLELOG_TO_FILE=1 jupyter lab $(LAB_FLAGS) \
		$$([ "$$(id -u)" = 0 ] && echo --allow-root) \
		--ServerApp.tornado_settings='{"ws_ping_timeout": 30000}' \
		--notebook-dir=notebooks --LabApp.default_url=/lab/tree/quickstart.ipynb

test test-long test-portable test-firefox benchmark setup: .venv-bare/stamp .venv-bash/stamp

test: .venv/dev.stamp .venv-oldest/stamp .venv-collaboration/stamp .venv-jupytext/stamp programs
	$(BIN)/python $(PYTEST) -m "not ray and not slurm and not long and not browser"
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -m "browser and not slurm and not long"

test-quick: .venv/dev.stamp
	$(BIN)/python $(PYTEST) -m "not ray and not slurm and not long and not slow"

# The repeats in Notebook 7 and the oldest JupyterLab, and other cases that take long.
test-long: .venv/dev.stamp .venv-oldest/stamp .venv-collaboration/stamp programs
	$(BIN)/python -m pytest -q -n 2 --dist worksteal -k "not plotly" \
		-m "long and not (ray or slurm or firefox or hub)"

# Only what a version of Python or IPython can change. `make test` has the oldest JupyterLab.
test-versions: .venv-oldest/stamp .venv-newest/stamp programs
	.venv-oldest/bin/python $(PYTEST) $(VERSION_TESTS)
	.venv-newest/bin/python $(PYTEST) $(VERSION_TESTS) -k "not (ipython or outputs or redraws or cells)"

# The path that macOS takes, forced on in every process.
test-portable: .venv/dev.stamp .venv-collaboration/stamp .venv-jupytext/stamp programs
	_IPY_CONSOLELOG_PORTABLE=1 $(BIN)/python $(PYTEST) -m "not ray and not slurm and not long and not browser"

test-figures: .venv/dev.stamp .venv-figures/stamp programs
	$(BIN)/python -m pytest -q tests/ui/browser/test_restoring_widgets.py -m "long and not firefox" -k plotly

test-windows: .venv/dev.stamp
	tools/test-windows

test-firefox: .venv-firefox/stamp .venv-oldest/stamp .venv-collaboration/stamp programs
	.ci/install-programs ip:iproute2 firefox-esr:firefox-esr
	tools/loopback-only .venv-firefox/bin/python -m pytest -q tests/ui/browser \
		-m "firefox and not hub and not slurm" -k "not plotly"

test-hub: .venv/hub.stamp programs
	.ci/install-programs ip:iproute2
	tools/loopback-only $(BIN)/python -m pytest -q tests/ui/browser -m "hub and not firefox"

test-ray: .venv/dev.stamp
	.ci/install-programs ip:iproute2
	$(CLUSTER_SANDBOX) $(BIN)/python -m pytest -q -m "ray and not long"

test-slurm: .venv/dev.stamp programs slurm
	$(WITH_SLURM) $(BIN)/python -m pytest -q -n 5 --dist worksteal -m "slurm and not long"

test-slurm-long: .venv/dev.stamp slurm
	.ci/install-programs mariadb-install-db:mariadb-server
	$(WITH_SLURM) $(BIN)/python -m pytest -q -n 2 tests/jobs/slurm -m long

lint: .venv/dev.stamp node_modules/.package-lock.json
	$(BIN)/ruff check .
	@# ruff asks no docstring of anything in a private package, so it is not told the files' names.
	@for file in $$(find ipy_consolelog -name '*.py'); do \
		$(BIN)/ruff check -q --isolated --select D100,D101,D106 --stdin-filename module.py <$$file \
		|| { echo "in $$file"; exit 1; }; done
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent lint

benchmark: .venv/dev.stamp .venv-figures/stamp programs slurm
	.ci/install-programs ip:iproute2 script:bsdutils ts:moreutils
	$(WITH_SLURM) $(BIN)/python -m benchmarks $(ONLY)

setup: .venv/dev.stamp .venv-oldest/stamp .venv-collaboration/stamp .venv-jupytext/stamp programs

programs: .venv/dev.stamp
	.ci/install-programs curl:curl git:git less:less unshare:util-linux vim:vim
	.ci/install-programs chromium-headless-shell:chromium-headless-shell || command -v chromium \
		|| $(BIN)/playwright install chromium

slurm: $(SLURM_FOLDER)/stamp
	.ci/install-programs ip:iproute2

.slurm/%/stamp: tools/fetch-slurm
	.ci/install-programs patchelf:patchelf
	rm -rf "$(@D)"
	$(PYTHON) tools/fetch-slurm "$*" "$(@D)"
	touch $@

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

.venv/demo.stamp: $(COPIED) | $(BIN)/uv
	$(INSTALL) --python .venv jupyterlab matplotlib tqdm
	touch $@

.venv/dev.stamp: $(COPIED) | $(BIN)/uv
	$(INSTALL) --python .venv --group dev
	touch $@

.venv/hub.stamp: .venv/dev.stamp
	.ci/install-programs npm:npm
	$(BIN)/uv pip install --quiet --python .venv --group hub
	npm install --silent --global --prefix .venv configurable-http-proxy
	touch $@

.venv-oldest/stamp: $(COPIED) | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON_OLDEST) .venv-oldest
	$(INSTALL) --python .venv-oldest --group test 'ipython==8.*' 'ipykernel==6.29.*' 'jupyterlab==4.2.*'
	touch $@

$(CONDA_NEWEST):
	micromamba create --quiet --yes --prefix "$(CURDIR)/.venv-conda" --channel conda-forge python=3.14

.venv-newest/stamp: $(COPIED) | $(BIN)/uv $(filter $(CONDA_NEWEST),$(PYTHON_NEWEST))
	$(BIN)/uv venv --quiet --clear --python $(PYTHON_NEWEST) .venv-newest
	$(INSTALL) --python .venv-newest --group test
	touch $@

# Each of these has one dependency group that would change the other tests.
.venv-collaboration/stamp .venv-figures/stamp .venv-jupytext/stamp .venv-firefox/stamp: .venv-%/stamp: $(COPIED) | $(BIN)/uv
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python .venv-$*
	$(INSTALL) --python .venv-$* --group $*
	touch $@

# These are kernels that lack the package.
.venv-bare/stamp .venv-bash/stamp: .venv-%/stamp: pyproject.toml | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(PYTHON_OLDEST) .venv-$*
	$(BIN)/uv pip install --quiet --python .venv-$* --group $*
	touch $@

node_modules/.package-lock.json: package-lock.json
	npm ci --silent
