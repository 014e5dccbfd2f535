"""`model=probe`: one head, on what frozen models say of a text."""
