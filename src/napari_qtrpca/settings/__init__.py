"""What a run is told, and its report."""
