"""Collect votes from cells and put them on a scale, for every reader."""
