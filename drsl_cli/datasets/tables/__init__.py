"""Reading a user's own table."""
