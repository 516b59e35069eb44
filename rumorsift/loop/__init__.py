"""The cycle: fit, score the pool, pick, ask the oracle."""
