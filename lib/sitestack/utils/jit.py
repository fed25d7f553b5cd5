"""Compiles with Numba the few loops that visit every byte or word of a crawl.

All are compiled with `boundscheck=True`, because the input is untrusted.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Return `function` compiled on its first call, and cached on disk.

    Numba invalidates the cache only when the file of `function` changes, so a kernel must not call a kernel
    from another file.
    """
    compile_function = partial(numba.njit, function, boundscheck=True)
    try:
        return compile_function(cache=True)
    except RuntimeError:
        # An executor may have no writable directory. Each worker then compiles the kernel once.
        return compile_function()


def inline_kernel(function: Function) -> Function:
    """Register `function` to be inlined into the kernels that call it. It must not allocate arrays."""
    # `_nrt=False` omits the reference counting of array arguments, with which the HTML tokenizer takes about
    # a third longer. The option is private, so setup.py has an upper bound on Numba's version.
    return register_jitable(boundscheck=True, _nrt=False, forceinline=True)(function)
