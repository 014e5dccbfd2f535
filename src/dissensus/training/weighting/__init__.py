"""Loss weighting: the ways to combine the heads' losses."""
