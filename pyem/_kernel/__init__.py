"""The bindings of the C kernel, whose interface csrc/kernel.h describes.

This is the only package that uses cffi. C trusts what it is given, so every array's
type, shape and layout is checked here, and nothing here knows any statistics.

- `library` loads the best build that the processor can run.
- `buffers` turns checked arrays into pointers.
- `passes` binds the pass over points, and the Cholesky factorisation.
- `steps` binds the M-step, the acceleration and the loop.
- `perceptron` binds the perceptron.
"""

from .perceptron import Trained, net_inputs, train_perceptron

__all__ = ["Trained", "net_inputs", "train_perceptron"]
