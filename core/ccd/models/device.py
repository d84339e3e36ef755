"""Starting Keras on the best device, and saying which that is."""

import functools
import logging
import os
import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from ccd.base.errors import UserError

FLOATS = ("float32", "bfloat16", "float16")
FASTEST_FLOATS = "half"
# NVIDIA, any GPU under WSL, and AMD.
_GPU_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")


@dataclass(frozen=True)
class Device:
    """`half` is the 16-bit float type that this hardware computes faster than float32, if there is one."""

    description: str
    is_gpu: bool
    half: str | None
    backend: str


@functools.cache
def start_keras() -> Device:
    """Call this before importing Keras: the back ends read their settings once, on import."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # Memory is taken as needed, so that a GPU can be shared.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # PyTorch's condition for repeatable products
    if os.environ.get("KERAS_BACKEND") == "jax":
        os.environ.setdefault("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
    try:
        keras = _import_keras_quietly()
    except ModuleNotFoundError as error:
        raise UserError(
            f"Keras needs {error.name}, which is not installed. Install it, or set KERAS_BACKEND."
        ) from error
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    backend = keras.backend.backend()
    if gpu := {"tensorflow": _tensorflow_gpu, "jax": _jax_gpu, "torch": _torch_gpu}[backend]():
        name, generation = gpu
        half = "bfloat16" if generation >= 8 else "float16" if generation == 7 else None
        return Device(f"GPU ({name})", True, half, backend)
    # JAX widens bfloat16 again on a CPU.
    half = "bfloat16" if _cpu_has_bfloat16() and backend != "jax" else None
    return Device(f"CPU ({why_no_gpu(backend)})", False, half, backend)


def _import_keras_quietly() -> ModuleType:
    """TensorFlow's native code prints on import whatever the log level, which would bury our one-line messages."""
    sys.stderr.flush()
    standard_error = os.dup(2)
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        import keras
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)
    return keras


def _tensorflow_gpu() -> tuple[str, int] | None:
    """(name, major CUDA compute capability), as for the other two back ends.

    Each also asks for repeatable kernels, and for float32 products in full: TensorFloat-32 is too coarse for the ridge.
    """
    import tensorflow as tf

    for gpu in tf.config.list_physical_devices("GPU"):
        tf.config.experimental.enable_op_determinism()
        tf.config.experimental.enable_tensor_float_32_execution(False)
        details = tf.config.experimental.get_device_details(gpu)
        return details.get("device_name", gpu.name), details.get("compute_capability", (0, 0))[0]
    return None


def _jax_gpu() -> tuple[str, int] | None:
    import jax

    device = jax.devices()[0]
    if device.platform == "cpu":
        return None
    jax.config.update("jax_default_matmul_precision", "highest")
    major = str(getattr(device, "compute_capability", "0")).partition(".")[0]
    return device.device_kind, int(major) if major.isdigit() else 0


def _torch_gpu() -> tuple[str, int] | None:
    import torch

    if torch.cuda.is_available():
        torch.use_deterministic_algorithms(True, warn_only=True)
        return torch.cuda.get_device_name(), torch.cuda.get_device_capability()[0]
    return ("Apple Metal", 0) if torch.backends.mps.is_available() else None


def why_no_gpu(backend: str) -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every GPU"
    if sys.platform == "darwin":
        return "on a Mac, the GPU needs KERAS_BACKEND=torch; see the README"
    if not shutil.which("nvidia-smi"):
        return "no NVIDIA driver was found"
    if sys.platform == "win32" and backend != "torch":
        return "on Windows, the GPU needs KERAS_BACKEND=torch or WSL 2; see the README"
    return f"an NVIDIA driver is installed, but {backend} has no CUDA libraries or sees no GPU; see the README"


def has_gpu() -> bool:
    """Whether Keras can use a GPU. Keras takes seconds to start, so it is asked only if there is a driver."""
    if sys.platform == "darwin":
        is_possible = os.environ.get("KERAS_BACKEND", "tensorflow") != "tensorflow" or bool(find_spec("torch"))
    else:
        has_driver = shutil.which("nvidia-smi") or any(Path(node).exists() for node in _GPU_DEVICE_FILES)
        is_possible = bool(has_driver) and os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1")
    return is_possible and start_keras().is_gpu


def floats_for(precision: str) -> str:
    """Returns the precision itself if it is one of FLOATS, and otherwise the fastest of them on this machine.

    It starts Keras only if `has_gpu` does.
    """
    if precision in FLOATS:
        return precision
    if has_gpu():
        return start_keras().half or "float32"
    return "bfloat16" if _cpu_has_bfloat16() and os.environ.get("KERAS_BACKEND") != "jax" else "float32"


@functools.cache
def cpu_has_int8() -> bool:
    """Whether the processor has VNNI or AMX, without which 8-bit products gain little and can overflow."""
    from llvmlite.binding import get_host_cpu_features  # unlike /proc/cpuinfo, this works on Windows too

    try:
        features = get_host_cpu_features()
    except RuntimeError:  # LLVM cannot tell on this platform
        return False
    return any(features.get(name) for name in ("avx512vnni", "avxvnni", "amx-int8"))


def _cpu_has_bfloat16() -> bool:
    """Without these instructions bfloat16 is emulated, and slower than float32."""
    info = Path("/proc/cpuinfo")
    return info.exists() and not {"avx512_bf16", "amx_bf16"}.isdisjoint(info.read_text().split())


def is_out_of_memory(error: Exception) -> bool:
    """Each back end has an error type of its own for this."""
    text = f"{type(error).__name__} {error}".lower()
    return isinstance(error, MemoryError) or any(
        sign in text for sign in ("resourceexhausted", "resource_exhausted", "out of memory", "can't allocate memory")
    )
