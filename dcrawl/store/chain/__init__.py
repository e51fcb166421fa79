"""The chain of a folder's manifests, and the catalog that spares reading them all."""
