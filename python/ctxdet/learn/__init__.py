"""Kernels, their weighting, and the solvers that both models use."""
