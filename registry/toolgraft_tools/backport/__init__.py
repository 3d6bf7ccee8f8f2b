"""Carries an upstream fix to other releases.

    sources, selection   a diff, commit or pull request, less its tests and docs
    base                 the whole files before and after it, from a release that it fits
    edits                their difference, in statements
    homes, anchors       where a target keeps each edit's code, if in exactly one place
    carry, imports       the edits, made there
    upstream             the trees in which the fix works, to compare a target with
    checks               what the result uses and the target lacks
    run                  all that for each target, then patch files or work trees

Edits are made of whole statements, so formatting does not matter and none can land in the middle
of an expression. No engine code is ever imported or run.
"""
