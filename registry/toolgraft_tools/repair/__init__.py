"""Re-parses saved responses, and changes nothing else in their file.

`pipeline` runs these steps for each record:

    file_io          opens the input, and writes the output atomically
    json_records     splits the text into records and what lies between them
    message_finder   finds a record's assistant messages
    reparse          decides what a message should have been
    message_fields   works out which of the message's fields change
    json_splice      writes those changes into the record's original text
    preview          keeps a few changes for a dry run to show

The hard step is `reparse`. A saved message may already be correct and merely mention a marker, so
it cannot simply be parsed again. `tag_formats`, `channel_formats` and `call_finder` treat a marker
as markup only if it is not quoted (`quoted_spans`) and not part of a sentence (`boundaries`).
"""

from toolgraft_tools.repair.pipeline import Summary, repair

__all__ = ["Summary", "repair"]
