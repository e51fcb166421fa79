"""The links that every screen has. Each is a path and its label."""

MAIN = [
    ("/", "Library"),
    ("/jobs/new", "New job"),
    ("/research/new", "New research"),
]
# A collection's tabs. Each is given the collection's name as `c`.
TABS = [
    ("/collection", "Overview"),
    ("/data", "Data"),
    ("/job", "Job"),
    ("/research", "Research"),
    ("/screening", "Screening"),
]
