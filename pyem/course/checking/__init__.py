"""`pyem check`: compares a student's code with the reference, and names her mistake.

`grading` finds the submissions, and `process` gives each a process. There `source`
loads it, `reading` works out how to call its functions, and `parts` checks each.
"""
