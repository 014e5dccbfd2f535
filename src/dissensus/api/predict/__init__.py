"""A trained model on new texts: a table, a page or a submission."""
