"""Collecting votes from cells and putting them on a scale, for every reader."""
