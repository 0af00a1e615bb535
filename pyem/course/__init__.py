"""The assignment, and the checker of a student's program."""
