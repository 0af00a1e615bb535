"""`pyem check`: compares a student's code with the reference, and names the mistake.

Students name, order and shape their arguments as they like, so the checker first
guesses how to call each function. It then runs the function on small inputs and
compares the answers with `pyem.reference`. If they differ, it looks for a known mistake
that gives the same wrong numbers. docs/checking.md is the manual.

Four terms recur. A "part" is one piece of the assignment, such as the E-step. A "role"
is what a parameter stands for, such as the means. A "reading" is one guess at how to
call a function. A "trial" tests one function under one reading. A Gaussian's "width" or
"spread" is whichever the student uses of sigma, the variance and a covariance matrix.

Read the modules in this order:

- Running a submission: `grading` finds the submissions, `process` starts a process for
  each, and `child` is what runs there. `source` loads the student's files, `prints`
  keeps what they print, and `preload` speeds up a whole class.
- Calling a function: `names` knows what students call things, and `inspection` looks at
  their source. `reading` works out the arguments, and `answers` reads the result.
- Judging it: `parts` finds each part, and `trials` tries each reading on the inputs of
  `problems`. The parts' own checks are in `steps`, `start`, `density`, `likelihood` and
  `perceptron`. `mistakes` lists the known mistakes in EM.
- Reporting: `results` formats the outcome.
- Other uses: `replay` runs a student's EM for the playground, and `traces` checks a
  table of iterations from a program in any language.
"""
