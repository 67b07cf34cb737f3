"""Location and integrity of the on-disk cache of compiled kernels.

The cache is never inside the package: pip does not uninstall such files, and the
remaining directory would shadow the next installation.
"""

import hashlib
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numba
import platformdirs

_PACKAGE = Path(__file__).parents[1]
# Next to the package, so that it is copied with the environment; not importable.
PRECOMPILED = _PACKAGE.parent / ".sklearn_rlid3_cache"
_CHECKSUM_FILE = "checksum"
numba_config: Any = numba.config


def read_kernel_sources() -> dict[Path, bytes]:
    """Return the source of the modules that import `_numba.jit`, and of their imports."""
    sources = {path: path.read_bytes() for path in sorted(_PACKAGE.rglob("*.py"))}
    return {
        path: source
        for path, source in sources.items()
        if path.parent.name == "_numba"
        or path == _PACKAGE / "_utils" / "arrays.py"
        or b"_numba.jit import" in source
    }


def _hash_sources() -> str:
    """Hash all code that a kernel may inline; Numba only tracks the kernel's own file."""
    versions = (
        __name__,
        numba.__version__,
        sys.version_info[:2],
        bool(numba_config.BOUNDSCHECK),
    )
    sources = b"".join(read_kernel_sources().values())
    return hashlib.sha256(repr(versions).encode() + sources).hexdigest()[:12]


_SOURCE_DIGEST = _hash_sources()


def get_cache_directory(function: Callable[..., Any]) -> Path:
    """Return the directory of one kernel's cache files."""
    if numba_config.CACHE_DIR:
        root = Path(numba_config.CACHE_DIR)
    elif (PRECOMPILED / _SOURCE_DIGEST).is_dir():
        root = PRECOMPILED
    else:
        root = platformdirs.user_cache_path("sklearn-rlid3").expanduser()
    source = Path(function.__code__.co_filename).read_bytes()
    file_digest = hashlib.sha256(source).hexdigest()[:8]
    return root / _SOURCE_DIGEST / f"{function.__name__}-{file_digest}"


def _compute_checksum(directory: Path) -> bytes:
    """Return a line with the name and hash of each of Numba's index and data files."""
    return "".join(
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n"
        for path in sorted(directory.glob("*.nb[ic]"))
    ).encode()


def write_checksum(directory: Path) -> None:
    """Record the checksum of the files that Numba has written to `directory`."""
    (directory / _CHECKSUM_FILE).write_bytes(_compute_checksum(directory))


def has_valid_checksum(directory: Path) -> bool:
    """Return whether `directory` has a checksum that matches its files."""
    try:
        return (directory / _CHECKSUM_FILE).read_bytes() == _compute_checksum(directory)
    except OSError:
        return False


def prepare_cache_directory(directory: Path) -> None:
    """Make `directory` either valid or empty; raise OSError if that is impossible.

    Numba executes cached machine code unchecked, so a corrupt file can crash the process.
    """
    if any(directory.glob("*.nb[ic]")) and not has_valid_checksum(directory):
        shutil.rmtree(directory)
    directory.mkdir(parents=True, exist_ok=True)


class Locator:
    """A Numba cache locator that, unlike the built-in ones, accepts read-only caches."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory

    @classmethod
    def from_function(cls, function: Callable[..., Any], source_file: str) -> Self:
        """Return the locator of a kernel."""
        return cls(get_cache_directory(function))

    def get_cache_path(self) -> str:
        """Return the cache directory."""
        return str(self._directory)

    def ensure_cache_path(self) -> None:
        """Create the cache directory; Numba calls this before it writes."""
        self._directory.mkdir(parents=True, exist_ok=True)

    def get_source_stamp(self) -> str:
        """Return the source hash, since container images do not preserve file times."""
        return _SOURCE_DIGEST

    def get_disambiguator(self) -> str:
        """Return no file name suffix, since each kernel has its own directory."""
        return ""
