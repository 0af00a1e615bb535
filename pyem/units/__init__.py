"""What Perceptron adds to the handout: scaled columns, averaging and early stops."""
