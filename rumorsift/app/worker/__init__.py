"""The process that fits the page's models, groups its stories, and does the server's jobs."""
