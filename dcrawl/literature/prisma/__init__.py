"""What PRISMA 2020 asks a review to report: the flow of records, its diagram, and the log of searches."""
