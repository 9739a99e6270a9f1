"""The installed package: what it holds, and when it compiles."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from ranks import run

import plait
from plait.torch import _binding

PACKAGE = Path(plait.__file__).parent


def test_the_program_runs_ranks_and_passes_on_their_status():
    program = shutil.which(
        "plait", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    )
    done = subprocess.run(
        [program, "run", "-n", "2", "--", "sh", "-c", "echo $RANK"], capture_output=True, text=True
    )
    assert sorted(line[-1] for line in done.stdout.splitlines()) == ["0", "1"]
    assert subprocess.run([program, "nonsense"], capture_output=True).returncode == 2


@pytest.mark.parametrize("name", ["bin/plait", "lib/libplait.so.0"])
def test_the_c_libraries_come_from_the_package(name):
    lines = subprocess.check_output(["ldd", PACKAGE / name], text=True).splitlines()
    found = [Path(line.split()[2]) for line in lines if "sodium" in line or "yaml" in line]
    assert [each.parent.resolve() for each in found] == [(PACKAGE / "lib").resolve()] * 2


def test_importing_torch_registers_the_name_and_loads_nothing():
    script = (
        "import sys, torch;"
        "print(torch.distributed.Backend.PLAIT, *sorted(m for m in sys.modules if 'plait' in m))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed.split() == ["plait", "plait", "plait._autoload"]


def test_another_torch_gets_another_binding(monkeypatch):
    paths = [_binding.cached_path()]
    for owner, name in (
        (torch, "__version__"),
        (torch, "__file__"),
        (torch.version, "git_version"),
    ):
        monkeypatch.setattr(owner, name, "9.9")
        paths.append(_binding.cached_path())
    assert len(set(paths)) == 4


def test_what_stops_the_compilation_is_named(monkeypatch, tmp_path):
    load = _binding.load.__wrapped__
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(tmp_path))
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match=r"no-such-compiler.*install g"):
        load()
    _binding.cached_path().write_text("cut short")
    with pytest.raises(RuntimeError, match=f"delete {tmp_path}"):
        load()
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", os.devnull)
    with pytest.raises(RuntimeError, match="set TORCH_EXTENSIONS_DIR"):
        load()


def racing(rank, size, folder, finished):
    def compile_slowly(target):
        with open(Path(folder, "compilers"), "a") as log:
            print(rank, file=log)
        subprocess.run(["sleep", "0.3"], check=True)
        shutil.copy(finished, target)
        return _binding._import(target)

    os.environ["TORCH_EXTENSIONS_DIR"] = folder
    _binding._compile = compile_slowly
    return hasattr(_binding.load(), "join")


def test_of_ranks_that_start_together_one_compiles(tmp_path):
    _binding.load()
    assert run(racing, 3, str(tmp_path), _binding.cached_path(), init=False) == [True] * 3
    assert len((tmp_path / "compilers").read_text().split()) == 1
