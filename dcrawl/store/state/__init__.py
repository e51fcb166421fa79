"""The state database: what a run needs in order to be resumed, and a source in order to add only what changed."""
