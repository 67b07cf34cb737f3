"""Compiled kernels are cached, and a corrupt or unwritable cache is a cache miss."""

import ast
import json
import os
import shutil
import subprocess
import sys
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import SimpleNamespace

import numba
import pytest

import sklearn_rlid3
from sklearn_rlid3._numba import jit
from sklearn_rlid3._numba.cache import (
    has_valid_checksum,
    prepare_cache_directory,
    read_kernel_sources,
    write_checksum,
)
from sklearn_rlid3._numba.jit import kernel

PACKAGE = Path(sklearn_rlid3.__file__).parent

# Calls one small kernel, which inlines a function from another directory.
PROBE = """
import numpy as np
from sklearn_rlid3._dataset.binned import SAMPLE_INDEX
from sklearn_rlid3._dataset.row_table import TOTAL
from sklearn_rlid3._tree.sampling import DuplicateRule, WeightedRows, sample_rows
class_indices, hashes = np.zeros(99, "u4"), np.arange(99, dtype="u8")
totals = np.ones(99, TOTAL)
rule = DuplicateRule(1, 1)
rows = WeightedRows(class_indices, hashes, hashes[:1], totals, np.ones(1), rule, True)
sample_indices = np.zeros(100, SAMPLE_INDEX)
sample_rows(rows, 0, sample_indices)
counts = tuple(sample_indices["count"].tolist())
print([hash(counts), len(sample_rows.dispatcher.stats.cache_hits)])
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits or homes")


@pytest.fixture
def site(tmp_path):
    """A directory with a copy of the package, as site-packages would have."""
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(PACKAGE, tmp_path / "site" / PACKAGE.name, ignore=ignored)
    return tmp_path / "site"


def start_python(site, *arguments, home="home", **variables):
    home = str(site.parent / home)
    environment = os.environ | {
        "PYTHONPATH": str(site),
        "HOME": home,
        "XDG_CACHE_HOME": home,
    }
    environment |= {"NUMBA_CACHE_DIR": "", "PYTHONDONTWRITEBYTECODE": "1", **variables}
    command = [sys.executable, *arguments]
    return subprocess.Popen(command, cwd=site, env=environment, stdout=subprocess.PIPE)


def read_output(process):
    output = process.communicate()[0]
    assert process.returncode == 0
    return output


def run_probe(site, setup_code="", **options):
    """Return a hash of the kernel's result, and how many times it came from the cache."""
    return json.loads(read_output(start_python(site, "-c", setup_code + PROBE, **options)))


@pytest.mark.slow
@posix_only
def test_cache_is_shared_and_invalidated_by_inlined_source(site):
    processes = [start_python(site, "-c", PROBE) for _ in range(3)]
    (first,) = {json.loads(read_output(process))[0] for process in processes}
    assert run_probe(site) == [first, 1]
    hashing = site / PACKAGE.name / "_numba" / "hashing.py"
    hashing.write_text(hashing.read_text().replace("unsigned(30)", "unsigned(29)"))
    upgraded, n_hits = run_probe(site)
    assert (upgraded != first, n_hits) == (True, 0)


@pytest.mark.slow
@posix_only
def test_nothing_is_left_where_the_package_was_installed(site):
    before = set(site.rglob("*"))
    run_probe(site)
    assert set(site.rglob("*")) == before
    assert any((site.parent / "home").rglob("*.nbc"))


def flip_bytes(path):
    content = path.read_bytes()
    middle = len(content) // 2
    flipped = bytes(byte ^ 0xFF for byte in content[middle : middle + 64])
    path.write_bytes(content[:middle] + flipped + content[middle + 64 :])


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.slow
@posix_only
def test_corrupt_files_are_replaced(site):
    result, _ = run_probe(site)
    for pattern in "*.nbi", "*.nbc":
        for corrupt in flip_bytes, truncate_file, lambda path: os.truncate(path, 0):
            (path,) = (site.parent / "home").rglob(pattern)
            corrupt(path)
            assert run_probe(site) == [result, 0]
    assert run_probe(site) == [result, 1]


@pytest.mark.slow
@posix_only
def test_cache_that_cannot_be_written_or_read(site):
    result, _ = run_probe(site, setup_code=FULL_DISK)
    assert run_probe(site) == [result, 0]
    # A file where a directory is needed blocks even root.
    (site.parent / "blocked").touch()
    assert run_probe(site, home="blocked") == [result, 0]


@pytest.fixture
def cache_directory(tmp_path):
    """A kernel's cache directory with a valid checksum."""
    directory = tmp_path / "kernel"
    directory.mkdir()
    (directory / "kernel.nbi").write_bytes(b"index")
    (directory / "kernel.1.nbc").write_bytes(b"data")
    write_checksum(directory)
    return directory


def test_valid_cache_directory_is_kept(cache_directory):
    prepare_cache_directory(cache_directory)
    assert has_valid_checksum(cache_directory)
    assert (cache_directory / "kernel.1.nbc").read_bytes() == b"data"


@pytest.mark.parametrize("name", ["kernel.nbi", "kernel.1.nbc", "checksum"])
@pytest.mark.parametrize("corrupt", [flip_bytes, truncate_file, Path.unlink])
def test_corrupt_cache_directory_is_emptied(cache_directory, name, corrupt):
    corrupt(cache_directory / name)
    prepare_cache_directory(cache_directory)
    assert list(cache_directory.iterdir()) == []


def test_corrupt_cache_that_cannot_be_deleted_is_not_loaded(monkeypatch, tmp_path):
    def increment(number):
        return number + 1

    def deny_removal(path):
        raise PermissionError(path)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "KERNELS", [])
    first, second = kernel(increment), kernel(increment)
    assert (first(1), first(0.5), first.is_saved) == (2, 1.5, True)
    for path in tmp_path.rglob("*.nbc"):
        flip_bytes(path)
    monkeypatch.setattr(shutil, "rmtree", deny_removal)
    assert second(1) == 2
    assert not second.dispatcher.stats.cache_hits


def list_package_imports(path, source):
    """Yield the file of each module of the package that a module imports."""
    package = ".".join(path.parent.relative_to(PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [resolve_name("." * node.level + (node.module or ""), package)]
        for name in names:
            if name.partition(".")[0] == PACKAGE.name:
                yield Path(find_spec(name).origin)


def test_kernel_modules_import_only_hashed_modules():
    # Otherwise, changing an imported constant would leave stale code in the cache.
    sources = read_kernel_sources()
    imports = {
        (path, imported)
        for path, source in sources.items()
        if path.name != "precompile.py"  # calls kernels, but defines none
        for imported in list_package_imports(path, source)
    }
    assert (PACKAGE / "_tree" / "routing.py", PACKAGE / "_tree" / "nodes.py") in imports
    assert {pair for pair in imports if pair[1] not in sources} == set()


def test_error_after_a_kernel_has_run_does_not_repeat_it():
    calls = []

    def run_then_time_out():
        calls.append("ran")
        raise TimeoutError  # an OSError, as a signal handler may raise

    run_then_time_out.overloads = {}
    compiled = kernel(run_then_time_out)
    compiled.dispatcher = run_then_time_out
    with pytest.raises(TimeoutError):
        compiled()
    assert calls == ["ran"]


def test_internal_kernel_refuses_a_second_signature_under_bounds_checks(
    monkeypatch, tmp_path
):
    monkeypatch.setattr(jit, "KERNELS", [])
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    @jit.internal_kernel
    def double(number):
        return 2 * number

    monkeypatch.setattr(
        jit, "numba_config", SimpleNamespace(BOUNDSCHECK=True, CACHE_LOCATOR_CLASSES="")
    )
    assert double(2) == 4
    with pytest.raises(TypeError, match="double was called with several signatures"):
        double(2.5)


WARM_START = """
import numpy as np, pandas as pd, polars as pl
from sklearn_rlid3 import RLID3EnsembleClassifier, precompile
from sklearn_rlid3._numba.jit import KERNELS
precompile.call_all_kernels()
categories = [f"category {i % 200}" for i in range(900)]
frame = pd.DataFrame({"a": categories, "b": pd.Categorical(categories)})
frame["c"] = np.arange(900.0)
for X in (frame, pl.from_pandas(frame), frame[["c"]].to_numpy(np.float32)):
    RLID3EnsembleClassifier(2).fit(X, np.arange(900) % 2).predict(X)
for kernel in KERNELS:
    assert kernel.dispatcher, f"precompile does not call {kernel.__name__}"
    stats = kernel.dispatcher.stats
    assert stats.cache_hits and not stats.cache_misses, (kernel.__name__, stats)
"""


@pytest.mark.slow
@posix_only
def test_precompiled_install_starts_warm_for_another_user_and_elsewhere(site):
    read_output(start_python(site, "-m", "sklearn_rlid3.precompile"))
    # Copy without file times, as a container build does. The second user cannot write.
    moved = shutil.copytree(site, site.parent / "image", copy_function=shutil.copyfile)
    (site.parent / "blocked").touch()
    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}
    read_output(start_python(moved, "-c", WARM_START, home="blocked"))
    assert {path: path.stat().st_mtime_ns for path in moved.rglob("*")} == before
