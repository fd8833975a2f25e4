"""From bytes to tables of raw cells, for each format."""
