"""Re-parses saved responses, and changes nothing else in their file.

files      opens the input, and puts the output in place
pieces     cuts the text into records and what lies between them
shapes     finds a record's assistant messages
reparse    decides what a message should have been
edits      says which of its members change
splice     writes those into the record's own text
"""

from toolgraft.repair.run import Summary, repair

__all__ = ["Summary", "repair"]
