"""The device, its driver and the versions of the packages."""

import importlib.metadata
import math
import platform
import re
import subprocess

import jax

from visgym_jax.checking.records import Machine
from visgym_jax.runtime.devices import default_device
from visgym_jax.runtime.limits import memory_of, num_cores

_PACKAGES = re.compile(r"visgym-jax|jax|jaxlib|jax-\w+-plugin|libtpu|mujoco-mjx|warp-lang|numba|numpy")


def describe_machine() -> Machine:
    device = default_device()
    memory = memory_of(device).size
    installed = {(each.name or "").lower().replace("_", "-") for each in importlib.metadata.distributions()}
    versions = {name: importlib.metadata.version(name) for name in sorted(installed) if _PACKAGES.fullmatch(name)}
    return Machine(
        platform=device.platform,
        device=device.device_kind,
        device_count=jax.local_device_count(),
        device_memory=int(memory) if math.isfinite(memory) else None,
        platform_version=" ".join(device.client.platform_version.split()),
        driver=nvidia_driver(),
        system=f"{platform.system()} {platform.machine()}",
        cores=num_cores(),
        versions={"python": platform.python_version(), **versions},
    )


def nvidia_driver() -> str | None:
    """Its version, which JAX does not give. It is found even if JAX has passed over the GPU."""
    command = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"]
    try:
        printed = subprocess.run(command, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return match[0] if (match := re.match(r"\d[\d.]*", printed)) else None
