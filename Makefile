PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ENVS ?= out/envs
CUDA ?= cuda
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

.PHONY: demo test test-more stress lint docs bench bench-peers bench-chat bench-compile bench-threads bench-gpu audit-gpu bench-window blind-floors real-model pictures
.PHONY: baselines maze-sizes demos-to-rl example-skyrl example-verifiers
.PHONY: example-sb3 example-rejax example-gymnax example-openenv example-trl torch-examples example-llamafactory

demo: $(VENV)/.installed
	$(BIN)/visgym-jax rollout jigsaw/hard --num-envs 1024 --player oracle --out out/demo

test: $(VENV)/.installed
	$(PYTEST) -m 'not slow'

# The slow tests that CI has time for.
test-more: $(VENV)/.installed
	$(PYTEST) -m slow $(patsubst %,tests/test_%.py,arm_conformance devices docs formats gpu_programs package training)

stress: $(VENV)/.installed
	$(PYTEST) -m slow
	$(BIN)/pytest -s tests/stress/test_*.py
	$(PYTEST) --hypothesis-profile deep tests/test_actions.py tests/test_init_states.py tests/test_options.py tests/test_replies.py

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs . out/docs
	cp out/docs/README.html out/docs/index.html

blind-floors: $(VENV)/.installed
	$(BIN)/python -m benchmarks.blind $(ARGS)

baselines: $(VENV)/.installed
	$(BIN)/python -m benchmarks.baselines $(ARGS)

maze-sizes: $(VENV)/.installed
	$(BIN)/python -m benchmarks.sizes $(ARGS)

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks.speed $(ARGS)

# The peers have an environment of their own.
bench-peers: out/peers/.installed
	out/peers/bin/python -m benchmarks.peers $(ARGS)

out/peers/.installed: pyproject.toml
	$(PYTHON) -m venv out/peers
	out/peers/bin/python -m pip install --quiet --editable . navix xminigrid
	touch $@

bench-compile: $(VENV)/.installed
	$(BIN)/python -m benchmarks.compiling $(ARGS)

bench-threads: $(VENV)/.installed
	$(BIN)/python -m benchmarks.threads

bench-chat: $(VENV)/.installed
	$(BIN)/python -m benchmarks.chat $(ARGS)

bench-gpu: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --editable '.[$(CUDA)]'
	JAX_PLATFORMS=cuda,cpu $(BIN)/visgym-jax check --out out/bench-gpu
	JAX_PLATFORMS=cuda,cpu $(BIN)/python -m benchmarks.speed --out out/bench-gpu $(ARGS)

# XLA's GPU compiler runs without a GPU. It comes with about 7 GB of packages, in an environment of their own.
audit-gpu: out/gpu-compiler/.installed
	out/gpu-compiler/bin/python -m benchmarks.audit $(ARGS)

out/gpu-compiler/.installed: pyproject.toml
	$(PYTHON) -m venv out/gpu-compiler
	out/gpu-compiler/bin/python -m pip install --quiet --editable '.[all,cuda12]' nvidia-cuda-nvdisasm
	touch $@

bench-window: $(VENV)/.installed
	$(BIN)/python -m benchmarks.window $(ARGS)

real-model: $(VENV)/.installed $(ENVS)/trl/.installed
	examples/real_model.sh $(ENVS)/trl/bin $(BIN)/visgym-jax out/real-model

demos-to-rl: $(VENV)/.installed $(ENVS)/trl/.installed
	examples/demos_to_rl.sh $(ENVS)/trl/bin $(BIN)/visgym-jax out/demos-to-rl

example-skyrl: $(ENVS)/skyrl/.installed
	$(ENVS)/skyrl/bin/pytest tests/test_skyrl.py

example-verifiers: $(ENVS)/verifiers/.installed
	PATH=$(abspath $(ENVS))/verifiers/bin:$$PATH $(ENVS)/verifiers/bin/pytest tests/test_verifiers.py

example-sb3: $(ENVS)/sb3/.installed
	$(ENVS)/sb3/bin/pytest tests/test_sb3.py
	$(ENVS)/sb3/bin/python examples/sb3_ppo.py

example-rejax: $(ENVS)/rejax/.installed
	$(ENVS)/rejax/bin/python examples/rejax_ppo.py

example-gymnax: $(ENVS)/gymnax/.installed
	@# gymnax 1.1 declares an older Gymnasium than ours, though it works with both.
	$(ENVS)/gymnax/bin/python -m pip install --quiet --no-deps 'gymnax>=1.1'
	$(ENVS)/gymnax/bin/pytest tests/test_gymnax.py

example-openenv: $(ENVS)/openenv/.installed
	$(ENVS)/openenv/bin/python examples/openenv_clients.py

example-trl: out/examples/tiny
	@# With this folder on the path, transformers would take our kernels/ for the package of that name.
	$(ENVS)/trl/bin/pytest -o pythonpath=tests tests/test_chat_templates.py
	$(ENVS)/trl/bin/python examples/grpo.py --model out/examples/tiny --steps 3 --out out/examples/grpo
	$(ENVS)/trl/bin/python examples/tiny_vlm.py out/examples/tiny-text --text
	$(ENVS)/trl/bin/python examples/grpo.py --model out/examples/tiny-text --view ascii --steps 3 --out out/examples/grpo-text

torch-examples: $(VENV)/.installed example-trl
	$(BIN)/visgym-jax demos maze_2d/easy --episodes 16 --history 1 --out out/examples/demos
	for part in vision language both; do \
	    $(ENVS)/trl/bin/python examples/finetune_vlm.py out/examples/demos --train $$part --steps 2 --out out/examples/$$part || exit; \
	done

example-llamafactory: $(VENV)/.installed $(ENVS)/llamafactory/.installed out/examples/tiny
	$(BIN)/visgym-jax demos maze_2d/easy jigsaw/easy --episodes 8 --format sharegpt --out out/examples/sharegpt
	$(BIN)/visgym-jax demos maze_2d/easy --episodes 8 --format sharegpt --view ascii --out out/examples/sharegpt-text
	$(ENVS)/llamafactory/bin/python examples/llamafactory_data.py --model out/examples/tiny out/examples/sharegpt out/examples/sharegpt-text

out/examples/tiny: examples/tiny_vlm.py $(ENVS)/trl/.installed
	$(ENVS)/trl/bin/python examples/tiny_vlm.py $@
	touch $@

# Each trainer has an environment of its own, since their requirements clash. One with PyTorch takes about 6 GB.
PACKAGES_sb3 = --editable '.[sb3]' pytest hypothesis
PACKAGES_skyrl = --editable '.[skyrl,eval]' pytest hypothesis
PACKAGES_verifiers = --editable '.[verifiers]' uv pytest hypothesis
PACKAGES_rejax = --editable '.[gymnax]' rejax==0.1.3 gymnax==0.0.9
PACKAGES_gymnax = --editable '.[gymnax]' pytest hypothesis
PACKAGES_openenv = --editable '.[serve]'
PACKAGES_trl = --editable . torch torchvision 'transformers[serving]' num2words requests trl pytest hypothesis
PACKAGES_llamafactory = llamafactory torch==2.9.1 torchvision==0.24.1 torchaudio==2.9.1

$(ENVS)/%/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet $(PACKAGES_$*)
	touch $@

pictures: $(VENV)/.installed
	$(BIN)/python docs/draw_pictures.py

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
