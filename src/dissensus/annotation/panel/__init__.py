"""Predict the label that a full panel of votes would give, and the value of one more vote."""
