"""Labels from people: a table's own, files from elsewhere, and the page."""
