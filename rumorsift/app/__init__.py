"""The labelling page: a server that never waits, and a learner in a process of its own."""
