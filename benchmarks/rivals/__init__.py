"""Other ways to use context or to rescore, written here only to be compared with."""
