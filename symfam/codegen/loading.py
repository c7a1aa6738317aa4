"""Importing generated source without writing a file."""

import hashlib
import linecache
import sys
from types import ModuleType


def load_module(source: str) -> ModuleType:
    """The module with this source. It is registered under a name made from the source, and made only once.

    `__source__` and `__reload__` let its objects be unpickled in a process that has not loaded it yet.
    """
    name = f"symfam_generated_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    if name not in sys.modules:
        module, filename = ModuleType(name), f"<{name}>.py"
        vars(module).update(__source__=source, __reload__=load_module)
        linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
        sys.modules[name] = module
        try:
            exec(compile(source, filename, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
