"""A run that is made of other runs."""
