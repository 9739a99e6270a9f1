"""Compiles the C++ binding once for the installed torch, and loads it."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import importlib.util
import os
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import torch

NAME = "plait_binding"
OLDEST_TORCH = "2.11.0.dev0"
PACKAGE = Path(__file__).parent.parent
SOURCES = Path(__file__).with_name("binding")
LIBRARY = PACKAGE / "lib" / "libplait.so.0"


def cached_path() -> Path:
    """A binding for another torch would load and then crash, so the name holds all that counts."""
    facts = (
        torch.__file__,
        torch.__version__,
        torch.version.git_version,
        torch.compiled_with_cxx11_abi(),
        sysconfig.get_config_var("EXT_SUFFIX"),
    )
    digest = hashlib.sha256(repr(facts).encode())
    for source in (PACKAGE / "include/plait/plait.h", *sorted(SOURCES.glob("*.?pp"))):
        digest.update(source.read_bytes())
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    root = os.environ.get("TORCH_EXTENSIONS_DIR") or Path(cache, "torch_extensions")
    return Path(root, "plait", f"torch-{torch.__version__}-{digest.hexdigest()[:16]}.so").absolute()


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock dies with its holder. Where a file system has none, each rank compiles."""
    with path.open("a") as lock:
        with contextlib.suppress(OSError):
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def _ninja_on_path() -> Iterator[None]:
    """It is not there if pip put it in a virtual environment that has not been activated."""
    before = os.environ.get("PATH", os.defpath)
    os.environ["PATH"] = before + os.pathsep + sysconfig.get_path("scripts")
    try:
        yield
    finally:
        os.environ["PATH"] = before


def _check_tools() -> None:
    compiler = os.environ.get("CXX", "c++")
    if not shutil.which(compiler.split()[0] if compiler.strip() else "c++"):
        raise RuntimeError(f"there is no C++ compiler {compiler!r}; install g++, or set CXX")
    if not Path(sysconfig.get_path("include", "posix_prefix"), "Python.h").exists():
        raise RuntimeError("Python's headers are missing; install python3-dev")


def _compile(target: Path) -> ModuleType:
    from torch.utils import cpp_extension

    _check_tools()
    print(
        f"plait: compiling its binding for torch {torch.__version__}, once; "
        "`python -m plait.torch` does this ahead of time",
        file=sys.stderr,
        flush=True,
    )
    with tempfile.TemporaryDirectory(dir=target.parent) as folder, _ninja_on_path():
        # Under these names, a space in the package's path does not reach a command line.
        Path(folder, "libplait.so").symlink_to(LIBRARY)
        Path(folder, "plait").symlink_to(PACKAGE / "include/plait")
        module: ModuleType = cpp_extension.load(
            NAME,
            [str(SOURCES / "module.cpp")],
            extra_cflags=["-std=c++20", "-O2", "-fvisibility=hidden", "-I."],
            extra_ldflags=["-L.", "-lplait"],
            build_directory=folder,
        )
        os.replace(str(module.__file__), target)
    return module


def _import(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(NAME, path)
    assert spec and spec.loader
    try:
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except ImportError as error:
        raise RuntimeError(f"plait's binding does not load ({error}); delete {path}") from error
    return module


@functools.cache
def load() -> ModuleType:
    # torch's string compares as a version.
    if torch.__version__ < OLDEST_TORCH:
        raise RuntimeError(f"plait needs torch 2.11 or later, not {torch.__version__}")
    # The binding then finds the library by its name, wherever the package lies.
    ctypes.CDLL(str(LIBRARY))
    target = cached_path()
    if not target.exists():
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with _locked(target.with_suffix(".lock")):
                if not target.exists():
                    return _compile(target)
        except OSError as error:
            raise RuntimeError(
                f"plait cannot keep its binding in {target.parent} ({error}); "
                "set TORCH_EXTENSIONS_DIR to a folder that can be written"
            ) from error
        except RuntimeError as error:
            raise RuntimeError(
                f"plait's binding for torch {torch.__version__} does not compile: {error}"
            ) from error
    return _import(target)
