"""The Model Context Protocol server. Its tools parse, call `dcrawl.api` and present, as commands do."""
