PYTHON ?= python3
# cpu hides any GPU; gpu insists on one. Left empty, TensorFlow uses what it finds.
DEVICE ?=
# Off the locked versions, use NBVAL=--nbval-lax: the assertions run, and output is not compared.
NBVAL ?= --nbval
JOBS ?= 2
# A version for uv to find, or the path of a Python 3.13.
COLAB_PYTHON ?= 3.13
# With "required", as in CI, a failed fetch of the pretrained weights is an error.
WEIGHTS ?=

BIN := .venv/bin
READY := .venv/.ready
FETCH_WEIGHTS := $(BIN)/python -m course_utils.pretrained $(if $(filter required,$(WEIGHTS)),--strict)
# In a container there is often no other user.
AS_ROOT = $(if $(filter 0,$(shell id -u)),--allow-root)

ifeq ($(DEVICE),cpu)
export CUDA_VISIBLE_DEVICES := -1
else ifneq ($(filter-out gpu,$(DEVICE)),)
$(error DEVICE is "$(DEVICE)". Use cpu or gpu)
endif

.PHONY: lab book lint setup lock wheel benchmarks
.PHONY: test test-unit test-rerun test-xla test-browser test-colab test-install

lab: $(READY)
	$(BIN)/course copy my-course
	@$(BIN)/course progress
	$(BIN)/jupyter lab --notebook-dir my-course "$$($(BIN)/course progress --next)" \
		$(AS_ROOT) $(LAB_OPTIONS)

book: $(READY)
	$(BIN)/course book

test: $(READY)
ifeq ($(DEVICE),gpu)
	@$(BIN)/python -c "import sys, tensorflow as tf; \
		tf.config.list_physical_devices('GPU') or sys.exit('DEVICE=gpu, but TensorFlow sees no GPU.')"
endif
	$(BIN)/pytest -n $(JOBS) --dist loadscope --doctest-modules course_utils tests notebooks \
		$(NBVAL) --nbval-current-env --nbval-sanitize-with notebooks/nbval.cfg

test-unit: $(READY)
	$(BIN)/pytest -n $(JOBS) --dist loadscope --doctest-modules course_utils tests \
		--ignore tests/lessons --ignore tests/book -m "not slow and not install"

test-rerun test-xla: test-%: $(READY)
	$(BIN)/pytest -n $(JOBS) tests/lessons/test_$*.py -m $*

test-browser: $(READY)
	$(BIN)/pytest tests/book -m browser

test-install: $(READY)
	$(BIN)/pytest tests/test_install.py -m install

test-colab: $(READY) .venv-colab/.ready
	$(BIN)/pytest -n $(JOBS) tests/lessons/test_colab.py -m colab

.venv-colab/.ready: tests/colab-image.txt | $(READY)
	$(BIN)/uv venv --quiet --clear --seed --python $(COLAB_PYTHON) .venv-colab
	$(BIN)/uv pip install --quiet --python .venv-colab --compile-bytecode -r tests/colab-image.txt
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmarks: $(READY) .venv-peers/.ready
	$(BIN)/python benchmarks/run.py $(CASES)

.venv-peers/.ready: benchmarks/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet -r benchmarks/peers.txt
	touch $@

wheel: $(READY)
	$(BIN)/uv build --wheel

# Make has judged .venv to be current before the lock changes, so a second make installs it.
lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --extra all --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt
	$(MAKE) setup

# The weights are fetched with the packages, and by a later `make setup` if the hub was out of reach.
setup: $(READY)
	@$(FETCH_WEIGHTS)
	@echo 'Ready. For the course command, run: source .venv/bin/activate'

$(BIN)/pip:
	@$(PYTHON) -c "import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) or sys.exit( \
		'The course needs Python 3.11 to 3.13. Name one, as in: make PYTHON=python3.12')"
	$(PYTHON) -m venv .venv

$(READY): requirements.txt pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	@$(if $(filter setup,$(MAKECMDGOALS)),,$(FETCH_WEIGHTS))
	touch $@
