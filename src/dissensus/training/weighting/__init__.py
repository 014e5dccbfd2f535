"""Loss weighting: the ways to combine the heads' losses, with a file for each."""
