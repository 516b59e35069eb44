"""Everything that a person changes on the page: one check, one record and one undo."""
