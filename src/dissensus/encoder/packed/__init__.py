"""Running frozen layers on texts laid end to end, without padding."""
