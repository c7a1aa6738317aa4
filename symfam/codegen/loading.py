"""Importing generated source without writing a file."""

import hashlib
import linecache
import sys
import threading
from collections import OrderedDict
from types import ModuleType

# So many modules stay registered. One that is dropped keeps working for those who hold it.
_MOST_MODULES = 128
_LOADED: OrderedDict[str, ModuleType] = OrderedDict()
_LOCK = threading.RLock()


def load_module(source: str) -> ModuleType:
    """The module with this source, registered under a name made from the source.

    `__source__` and `__reload__` let its objects be unpickled in a process that has not loaded it yet. Stored
    summaries and fits name this function, so it must stay where it is.
    """
    name = f"symfam_generated_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    with _LOCK:
        if name not in _LOADED:
            _LOADED[name] = _imported(name, source)
        _LOADED.move_to_end(name)
        while len(_LOADED) > _MOST_MODULES:
            _forget(_LOADED.popitem(last=False)[0])
        return _LOADED[name]


def _imported(name: str, source: str) -> ModuleType:
    module, filename = ModuleType(name), f"<{name}>.py"
    vars(module).update(__source__=source, __reload__=load_module)
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    sys.modules[name] = module
    try:
        exec(compile(source, filename, "exec"), vars(module))
    except BaseException:
        _forget(name)
        raise
    return module


def _forget(name: str) -> None:
    sys.modules.pop(name, None)
    linecache.cache.pop(f"<{name}>.py", None)
