"""Fitted models that stay outside the wheel, and the recipes of those that ship in it."""
