"""Which format a model writes, from the catalogue or from the model's own files."""

from toolgraft_tools.identify.identity import Identity, of_catalogue
from toolgraft_tools.identify.resolve import identify

__all__ = ["Identity", "identify", "of_catalogue"]
