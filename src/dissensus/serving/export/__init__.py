"""Export a model, so that it predicts without torch or without dissensus."""
