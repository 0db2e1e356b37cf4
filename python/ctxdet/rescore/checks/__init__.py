"""Whether a batch of candidates is what a model was fitted for."""
