"""Which column plays which role, for every reader."""
