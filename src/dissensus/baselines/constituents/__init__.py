"""Rizzi, Rosso and Fersini's constituent scorer, and their earlier G-Minimum."""
