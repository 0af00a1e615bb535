"""`pyem.em`'s loop with a leap after every other step, for any model."""

from collections.abc import Callable, Iterator

from ..em import E, P, Step


def leaping(
    e_step: Callable[[P], tuple[E, float]],
    m_step: Callable[[E], P],
    start: P,
    log_prior: Callable[[P], float] | None,
    leap: Callable[[P, P, P, float], tuple[P | None, float]],
) -> Iterator[Step[P]]:
    """The start, then every iteration, without end.

    `leap(a, b, c, reach)` may guess where three iterates are heading, with a stride of
    at most `reach`. An EM step from the guess is taken only if it comes out ahead.
    """

    def evaluate(parameters: P) -> tuple[E, Step[P]]:
        expectations, log_likelihood = e_step(parameters)
        prior = log_prior(parameters) if log_prior else 0.0
        return expectations, Step(parameters, float(log_likelihood), prior)

    reach = 4.0
    expectations, step = evaluate(start)
    while True:
        yield step
        before = step
        expectations, step = evaluate(m_step(expectations))
        yield step
        plain = m_step(expectations)
        guess, stride = leap(before.parameters, step.parameters, plain, reach)
        if guess is not None:
            expectations, landed = evaluate(m_step(e_step(guess)[0]))
            if landed.log_posterior >= step.log_posterior:
                step, reach = landed, reach * (4 if stride == reach else 1)
                continue
            reach = max(4.0, stride / 4)
        expectations, step = evaluate(plain)
