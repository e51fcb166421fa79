"""What an HTML page says about itself."""

from dcrawl.extract.metadata.reading import Metadata, read_metadata

__all__ = ["Metadata", "read_metadata"]
