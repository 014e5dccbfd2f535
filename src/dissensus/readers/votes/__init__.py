"""From cells to votes on a scale, for every reader."""
