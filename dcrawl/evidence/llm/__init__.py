"""Calling a language model at an OpenAI-compatible endpoint."""
