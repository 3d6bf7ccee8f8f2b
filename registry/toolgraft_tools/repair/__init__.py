"""Re-parses saved responses, and changes nothing else in their file.

files      opens the input, and puts the output in place
pieces     cuts the text into records and what lies between them
shapes     finds a record's assistant messages
reparse    decides what a message should have been, through `tagged` or `channelled`
           and `calls`; `quotations` and `sides` tell markup from a mention of it
edits      says which of its members change
splice     writes those into the record's own text
samples    keeps a few changes to show
"""

from toolgraft_tools.repair.pipeline import Summary, repair

__all__ = ["Summary", "repair"]
