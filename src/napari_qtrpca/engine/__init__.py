"""One run: a checked request, the plan that a sample resolves it to, tiles on dask, and the stores that blend them."""
