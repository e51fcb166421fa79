"""The small web that `dcrawl demo` collects, served on loopback. Its town and everything in it are made up."""
