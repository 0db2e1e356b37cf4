"""A sliding-window detector on HOG features."""
