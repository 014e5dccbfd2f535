"""Evaluate models as annotators: whether one could replace a person, and where it errs."""
