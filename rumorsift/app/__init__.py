"""The labelling page: a server that holds a run and never waits, and a worker that holds its learners."""
