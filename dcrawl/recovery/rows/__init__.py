"""Rebuilding the rows that lost parts held."""
