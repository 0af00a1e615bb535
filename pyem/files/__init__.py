"""Tables, models and histories on disk."""
