"""Deciding which works a review includes."""
