"""Writes a bundle: a folder that gives an untouched engine toolgraft through `PYTHONPATH`.

`contents` chooses the files, `libraries` adds fallbacks for the runtime's dependencies, and
`folder` writes them. `sitecustomize` and `loader` never run here. They are copied into the bundle,
and run inside the engine.
"""
