"""Research in the workspace: planning a study, gathering its evidence, and reading how it stands."""
