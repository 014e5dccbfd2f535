"""Metrics, calibration, intervals and agreement: arithmetic on arrays."""
