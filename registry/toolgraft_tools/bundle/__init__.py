"""Writes a bundle: a folder that gives an untouched engine toolgraft through `PYTHONPATH`.

`contents` chooses the files, `libraries` adds fallbacks for the runtime's dependencies,
`bytecode` compiles the modules, and `folder` writes it all. `sitecustomize` and `loader` never run
here. They are copied into the bundle, and run inside the engine.
"""
