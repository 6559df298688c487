"""A run's files: their names, their lock, what identifies the run that wrote them, and how they are written."""
