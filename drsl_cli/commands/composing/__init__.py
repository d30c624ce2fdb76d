"""From what a user types to a composed config."""
