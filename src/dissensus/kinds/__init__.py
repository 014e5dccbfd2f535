"""The kinds of label. Each is a subclass of `Task` in a file of its own. No torch is used."""
