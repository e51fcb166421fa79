"""Containers that keep what is small in memory, and the rest in temporary files that no kill can leave behind."""
