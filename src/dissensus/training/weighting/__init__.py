"""The ways to make one loss of the heads' losses, a file for each."""
