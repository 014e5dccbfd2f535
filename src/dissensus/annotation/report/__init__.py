"""The outputs of `review`: its tables, files, printed summary and HTML page."""
