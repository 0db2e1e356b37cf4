"""MOTChallenge sequences and their result files."""
