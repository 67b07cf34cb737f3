"""The decorators that compile every kernel."""

import contextlib
import gc
import os
import threading
import traceback
from collections.abc import Callable, Iterator
from functools import update_wrapper
from pathlib import Path
from typing import Any, cast

import numba
import numba.extending

from .cache import (
    Locator,
    get_cache_directory,
    has_valid_checksum,
    numba_config,
    prepare_cache_directory,
    write_checksum,
)

# Kernels never allocate, so they run without Numba's reference counting (_nrt),
# which would otherwise touch every array of a named tuple at every call.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INLINE_OPTIONS: Any = {**_OPTIONS, "forceinline": True}

KERNELS: list[Kernel] = []

# A fork waits for compilation, or the child would inherit a locked compiler.
_COMPILING = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_COMPILING.acquire,
        after_in_parent=_COMPILING.release,
        after_in_child=_COMPILING.release,
    )


class Kernel:
    """A compiled function that treats a corrupt or unwritable cache as a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        KERNELS.append(self)
        self.dispatcher: Any = None  # created by the first call
        self._function = function
        self._cache_directory: Path | None = None
        self._n_signatures = 0

    def __call__(self, *arguments: Any) -> Any:
        if self._n_signatures:
            return self._dispatch(arguments)
        with _COMPILING, _disable_gc():
            if self.dispatcher is None:
                self.dispatcher = self._make_dispatcher()
            return self._dispatch(arguments)

    @property
    def is_saved(self) -> bool:
        """Whether the cache has valid compiled code for this kernel."""
        directory = self._cache_directory
        if directory is None:
            return False
        return has_valid_checksum(directory) and any(directory.glob("*.nbc"))

    def _make_dispatcher(self) -> Any:
        """Return a dispatcher with a verified cache, or with none if that is impossible."""
        try:
            directory = get_cache_directory(self._function)
            prepare_cache_directory(directory)
        except OSError, RuntimeError:  # RuntimeError: the user has no home directory
            return numba.njit(**_OPTIONS)(self._function)
        self._cache_directory = directory
        default_locators = numba_config.CACHE_LOCATOR_CLASSES
        numba_config.CACHE_LOCATOR_CLASSES = f"{Locator.__module__}.{Locator.__name__}"
        try:
            return numba.njit(cache=True, **_OPTIONS)(self._function)
        finally:
            numba_config.CACHE_LOCATOR_CLASSES = default_locators

    def _dispatch(self, arguments: tuple[Any, ...]) -> Any:
        n_signatures = self._n_signatures  # another thread may change it
        try:
            return self.dispatcher(*arguments)
        except OSError as error:
            if not _is_raised_in_numba(error):
                raise
            # Writing the cache failed, after the compiled code was added to the dispatcher.
            return self.dispatcher(*arguments)
        finally:
            if len(self.dispatcher.overloads) != n_signatures:
                self._record_new_signature()

    def _record_new_signature(self) -> None:
        self._n_signatures = len(self.dispatcher.overloads)
        if self._cache_directory and self.dispatcher.stats.cache_misses:
            with contextlib.suppress(OSError):  # the next process then compiles again
                write_checksum(self._cache_directory)


class InternalKernel(Kernel):
    """A kernel that skips Numba's check of the argument types after its first call.

    That check takes 20 microseconds for a workspace, which is over a tenth of a small fit
    or update. It stays on under bounds checks, where a second signature is an error.
    """

    _entry_point: Callable[..., Any] | None = None

    def __call__(self, *arguments: Any) -> Any:
        if self._entry_point is not None:
            return self._entry_point(*arguments)
        result = super().__call__(*arguments)
        signature, *others = self.dispatcher.overloads
        if others:
            raise TypeError(
                f"{self._function.__name__} was called with several signatures: {others}."
            )
        if not numba_config.BOUNDSCHECK:
            self._entry_point = self.dispatcher.get_overload(signature)
        return result


def _is_raised_in_numba(error: Exception) -> bool:
    """Distinguish a cache error from a signal handler's, raised after the kernel ran."""
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__package__") == "numba.core" for frame, _ in frames)


@contextlib.contextmanager
def _disable_gc() -> Iterator[None]:
    """Disable the cyclic garbage collector, which takes a tenth of the compile time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls, and cache it where that is possible."""
    return cast(Function, Kernel(function))


def internal_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for arguments that the package makes, always of the same types."""
    return cast(Function, InternalKernel(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that only kernels call."""
    return numba.extending.register_jitable(**_INLINE_OPTIONS)(function)


def overload_in_kernels(select: Callable[..., Any]) -> Callable[..., Any]:
    """Declare a function for kernels; `select` returns its body for the argument types."""
    numba.extending.overload(select, jit_options=_INLINE_OPTIONS, strict=False)(select)
    return select
