"""From tables of raw cells to numbers, times and the roles of columns."""
