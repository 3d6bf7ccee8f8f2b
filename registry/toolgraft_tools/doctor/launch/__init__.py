"""Reads how a server is launched, without running anything. Start at `target.py`.

A reader for each kind of file yields `Command`s. `finder.py` looks through wrappers for the
server's own command, and `arguments.py` turns that into a `Launch`. All strings are `Text`, which
remembers where each character came from, so that `--fix` can edit it there.
"""
