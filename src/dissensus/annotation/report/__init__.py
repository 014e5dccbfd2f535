"""What `review` shows: its tables, its files, its words on the screen, and its page."""
