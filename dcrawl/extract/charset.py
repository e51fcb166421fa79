"""The decoder, for callers that take its result as a pair."""

from dcrawl.protocols.decoding import decode

__all__ = ["decode"]
