"""Settings from the data, tiles on dask, and the stores that they are blended into."""
