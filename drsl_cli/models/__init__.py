"""The fitted model, the questions that it answers, and its format on disk."""
