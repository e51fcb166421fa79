"""The report on a question: its answer, checked statement by statement, and the forms in which it is written."""
