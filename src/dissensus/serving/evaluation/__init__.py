"""A trained model on other labelled data."""
