"""Running an encoder's layers on texts laid end to end, without padding."""
