"""What the searches judge a graph by: counts, tests of independence and scores."""
