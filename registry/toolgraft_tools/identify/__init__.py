"""Identifies the format that a model writes, from the catalogue or from the model's own files.

Start at `resolve.py`. For a model outside the catalogue, `evidence.py` weighs three sources: sample
calls that the chat template renders (`roundtrip.py`), markers (`guess.py`), and the model's config
and name (`hints.py`).
"""

from toolgraft_tools.identify.identity import Identity, of_catalogue
from toolgraft_tools.identify.resolve import identify, with_template

__all__ = ["Identity", "identify", "of_catalogue", "with_template"]
