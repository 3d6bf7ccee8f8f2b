"""Backports an upstream fix to other releases. The steps, in order:

    read_fix, file_filter   read a diff, commit or pull request, and drop its tests and docs
    base_release            recover the complete files before and after the fix
    statement_edits         split their difference into edits of whole statements
    locator, anchors        find the one place in a target release for each edit
    applier, import_fixer   make the edits there, and add the imports that they need
    static_checks           find what the result uses and the target lacks
    prerequisites           add what it lacks to the fix, and try again
    patch_files             write the patch files; `conflict_tree` writes a work tree on failure

`run` does this for each target. Because edits consist of whole statements, formatting does not
matter and no edit can land in the middle of an expression. No engine code is imported or run.

`queue_upgrade` uses the same steps to take a team's patches forward, and `queue_import` the first.
"""
