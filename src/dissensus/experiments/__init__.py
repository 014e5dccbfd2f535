"""Runs, sweeps, searches and comparisons, and the folders that they write."""
