"""What every operation of the API shares: callers, errors, batches, limits and repeats."""
