"""Decide which column plays which role, for every reader."""
