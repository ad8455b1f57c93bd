PYTHON ?= python3
# cpu hides any GPU; gpu insists on one. Left empty, TensorFlow uses what it finds.
DEVICE ?=
# Off the locked versions, use NBVAL=--nbval-lax: the assertions run, and output is not compared.
NBVAL ?= --nbval
JOBS ?= 2

BIN := .venv/bin
READY := .venv/.ready

ifeq ($(DEVICE),cpu)
export CUDA_VISIBLE_DEVICES := -1
else ifneq ($(filter-out gpu,$(DEVICE)),)
$(error DEVICE is "$(DEVICE)". Use cpu or gpu)
endif

.PHONY: lab book test test-browser test-colab test-install lint setup lock wheel benchmarks

lab: $(READY)
	$(BIN)/course copy my-course
	$(BIN)/jupyter lab my-course/notebooks/01_tensors_and_variables.ipynb $(LAB_OPTIONS)

book: $(READY)
	$(BIN)/course book

test: $(READY)
ifeq ($(DEVICE),gpu)
	@$(BIN)/python -c "import sys, tensorflow as tf; \
		tf.config.list_physical_devices('GPU') or sys.exit('DEVICE=gpu, but TensorFlow sees no GPU.')"
endif
	$(BIN)/pytest -n $(JOBS) --dist loadscope --doctest-modules course_utils tests notebooks \
		$(NBVAL) --nbval-current-env --nbval-sanitize-with notebooks/nbval.cfg

test-browser test-colab test-install: test-%: $(READY)
	$(BIN)/pytest -m $* tests

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

wheel: $(READY)
	$(BIN)/uv build --wheel

lock: $(READY)
	$(BIN)/uv pip compile --quiet pyproject.toml --extra all --universal --python-version 3.11 \
		--no-annotate --custom-compile-command "make lock" --output-file requirements.txt

setup: $(READY)

$(READY): requirements.txt
	@$(PYTHON) -c "import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) or sys.exit( \
		'The course needs Python 3.11 to 3.13. Name one, as in: make PYTHON=python3.12')"
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -r requirements.txt -e .
	touch $@
