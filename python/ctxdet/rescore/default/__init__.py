"""The default recipe: the MMC at scale, with Nystrom features and a logistic loss.

Each cue's function is the sum of one that all classes share and a smaller one of the class's own.
The shared one is fitted first, so a rare class starts from what the others have taught.
"""
