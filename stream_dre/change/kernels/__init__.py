"""The change detector: readings to innovations, to ranks, to density ratios over windows."""
