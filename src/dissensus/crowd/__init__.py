"""Final labels, the quality of annotators, and where the next vote should go."""
