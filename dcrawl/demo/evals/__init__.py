"""Tasks for an agent on the demo web, with their keys and a scorer. The keys are model-labelled."""
