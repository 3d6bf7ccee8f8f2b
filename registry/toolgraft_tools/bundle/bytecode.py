"""Compiles a bundle's modules, since Python cannot cache bytecode in a read-only folder.

One compressed file takes a third of the space of `__pycache__` folders. Its keys are hashes of
the source and of Python's bytecode version, so an entry is never stale.
"""

import marshal
import sys
import zlib
from collections.abc import Mapping
from importlib.util import source_hash
from types import CodeType

from toolgraft_tools.patching.compile_check import try_compiling

NAME = f"bytecode.{sys.implementation.cache_tag}"


def packed_bytecode(files: Mapping[str, bytes]) -> bytes:
    packed = {}
    for path, source in files.items():
        if path.endswith(".py"):
            code = try_compiling(compile, source, path, "exec", 0, True, 0)
            if isinstance(code, CodeType):  # a plugin's file may be for a newer Python
                packed[source_hash(source)] = marshal.dumps(code)
    return zlib.compress(marshal.dumps(packed), 9)
