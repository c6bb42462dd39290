"""Recipes, the one training path, and calibration."""
