"""Kernels, their weighting, solvers and calibration, and the base of all models."""
