import gc
import os

import hypothesis
import jax
import pytest

jax.config.update("jax_num_cpu_devices", 2)
# The tests, and the processes that they start, spend their time compiling. The wheel's test runs optimised code.
jax.config.update("jax_disable_most_optimizations", True)
jax.config.update("jax_traceback_in_locations_limit", 0)
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_parallel_codegen_split_count=1"
if jax.__version_info__ < (0, 11):  # The older emitters compile sooner.
    os.environ["XLA_FLAGS"] += " --xla_cpu_use_fusion_emitters=false"
gc.set_threshold(100_000)  # Tracing makes many objects that live on.
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
hypothesis.settings.register_profile("deep", hypothesis.settings.get_profile("seeded"), max_examples=1500)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_surroundings(tmp_path_factory):
    """Keeps the tests out of the user's cache, and the user's settings out of the tests."""
    os.environ["VISGYM_JAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    for name in [name for name in os.environ if name.startswith("VIS_GYM_")] + [
        "VISGYM_JAX_KERNELS",
        "OPENAI_API_KEY",
        "JUDGE_API_KEY",
    ]:
        os.environ.pop(name, None)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Sends the tests of one task, or else of one file, to one worker, which then compiles each function once."""
    for item in items:
        if item.get_closest_marker("xdist_group"):
            continue
        params = getattr(getattr(item, "callspec", None), "params", {})
        group = (params.get("task_id") or params.get("task") or item.path.stem).split("/")[0]
        item.add_marker(pytest.mark.xdist_group(group.removeprefix("test_")))
