"""Numba compilation, with a disk cache that is invalidated by edits to called kernels.

This is the only module that uses Numba's private API: `FunctionCache`, whose loading and saving have no public hook,
the code library of inlined kernels, and the options that omit reference counting and call wrappers.
"""

import functools
import hashlib
import inspect
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def kernel(function: Callable[..., object] | None = None, /, *, inner: bool = False, allocates: bool = True) -> Any:
    """Compile `function` on its first call. Use as `@kernel` or `@kernel(...)`.

    The kernel releases the GIL, and division by zero does not raise. It may use kernels and constants only from its own
    directory and from this one, because the cache key covers no other files.

    Parameters
    ----------
    function : callable, default=None
        The function to compile.
    inner : bool, default=False
        Inline the kernel into its callers, which must be kernels. Implies `allocates=False`.
    allocates : bool, default=True
        Whether the kernel allocates arrays. If not, reference counting is omitted.

    Returns
    -------
    callable
        The compiled function, or a decorator if `function` is None.
    """
    if function is None:
        return functools.partial(kernel, inner=inner, allocates=allocates)
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    if inner:
        options |= {"forceinline": True, "no_cpython_wrapper": True, "pipeline_class": _InnerCompiler}
    if inner or not allocates:
        options["_nrt"] = False
    dispatcher = numba.njit(**options)(function)
    directory = None if inner else _find_cache_directory(Path(inspect.getfile(function)).parent)
    if directory is not None:
        # Numba has no per-function cache directory, but reads this setting only when a cache is constructed.
        settings: Any = numba.config
        previous_directory, settings.CACHE_DIR = settings.CACHE_DIR, str(directory)
        try:
            dispatcher._cache = _FaultTolerantCache(function)
        finally:
            settings.CACHE_DIR = previous_directory
    return dispatcher


def load_compiler() -> None:
    """Build Numba's typing and lowering tables, which it otherwise does on a process' first kernel call."""
    kernel(_do_nothing)()


def _do_nothing() -> None:
    pass


class _InnerLibrary(JITCodeLibrary):
    """LLVM code that is optimised by one pipeline instead of three, and translated only within its callers."""

    def _optimize_functions(self, module: llvmlite.binding.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Without this one pipeline, the forest and the perceptron run 10 to 30% slower.
        manager, builder = self._codegen._module_pass_manager()
        manager.run(self._final_module, builder)

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()
        # Numba requires the module that it translates to define the variables of the function's environment.
        variables = [str(item) for item in self._final_module.global_variables if "NumbaEnv" in item.name]
        self._final_module = llvmlite.binding.parse_assembly("\n".join(variables))
        super()._finalize_final_module()


class _InnerCompiler(Compiler):
    def compile_extra(self, function: Callable[..., object]) -> object:
        self.state.library = _InnerLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _FaultTolerantCache(FunctionCache):
    """Cache that recompiles, instead of raising, if a file is corrupt or the disk is full."""

    def load_overload(self, sig: object, target_context: object) -> object:
        try:
            return super().load_overload(sig, target_context)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


@functools.cache
def _find_cache_directory(package: Path) -> Path | None:
    """Return a writable cache directory for the current source of `package`, or None.

    Numba does not detect an edit to a kernel that is called from another file. The CPU model is part of the digest so
    that different machines with a shared home directory never write to the same index.
    """
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.binding.get_host_cpu_name()}".encode())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_path("foldrank") / "kernels"
    try:
        for source in sorted([*package.glob("*.py"), *Path(__file__).parent.glob("*.py")]):
            digest.update(source.read_bytes())
        directory = Path(root, f"{package.name}-{digest.hexdigest()[:16]}")
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError:
        return None
    return directory
