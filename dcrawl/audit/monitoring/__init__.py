"""Telling people and their monitoring how a run went."""
