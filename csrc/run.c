/* EM's loop, for iterations too short to share among threads, where Python's overhead counts.

   pyem/gaussians/driver.py has the same loop in Python. The two call the same functions in the same
   order, so they take the same steps, and a test holds them to that. */
#include <math.h>

#include "packed.h"

/* The E-step: writes the sums of a packed mixture's pass, taken about `centres`. Returns whether
   the pass succeeded. */
static int e_step(pyem_run *run, const double *packed, const double *centres, double *sums) {
    const pyem_objective *objective = run->objective;
    const pyem_structure *s = &objective->structure;
    parts own = pyem_unpack(s, packed);
    pyem_mixture mixture = {s->k,      s->shape,   s->tied,       own.weights,
                            own.means, own.scales, objective->box};
    pyem_request request = {
        .point_weights = run->point_weights,
        .allowed = run->allowed,
        .precisions = run->missing ? own.precisions : NULL,
        .quantisation = objective->quantisation,
        .conditional_variances = own.conditional_variances,
        .sums = sums,
        .centres = centres,
    };
    clear(sums, sums_size(s));
    run->status = pyem_pass(run->points, &mixture, &request);
    return run->status == PYEM_DONE;
}

/* The M-step: writes an iterate's update, from its sums. Returns whether that succeeded. */
static int m_step(pyem_run *run, pyem_iterate *iterate) {
    const pyem_objective *objective = run->objective;
    const pyem_structure *s = &objective->structure;
    const double *means = pyem_unpack(s, iterate->mixture).means;
    int lost_digits = pyem_estimate(objective, 1, iterate->sums, means, iterate->update);
    for (int i = 0; lost_digits && i < PYEM_MOST_RECENTRINGS; i++) {
        copy(run->spare_centres, pyem_unpack(s, iterate->update).means, s->k * s->d);
        if (!e_step(run, iterate->mixture, run->spare_centres, run->spare_sums))
            return 0;
        lost_digits =
            pyem_estimate(objective, 1, run->spare_sums, run->spare_centres, iterate->update);
    }
    run->status = pyem_restrict(objective, iterate->sums, iterate->mixture, iterate->update);
    return run->status == PYEM_DONE;
}

/* Fills in the rest of an iterate from its mixture. Returns whether that succeeded. */
static int evaluate(pyem_run *run, pyem_iterate *iterate, int extrapolated) {
    const double *means = pyem_unpack(&run->objective->structure, iterate->mixture).means;
    iterate->extrapolated = extrapolated;
    iterate->log_prior = pyem_log_prior(run->objective, iterate->mixture);
    return e_step(run, iterate->mixture, means, iterate->sums) && m_step(run, iterate);
}

/* Returns the objective's value: the log-likelihood plus the prior's log-density. */
static double value(const pyem_iterate *iterate) {
    return iterate->sums[0] + iterate->log_prior;
}

static ptrdiff_t packed_size(const pyem_run *run) {
    return pyem_offset(&run->objective->structure, PYEM_PACKED_SIZE);
}

/* Makes a packed start the current iterate, and forgets any earlier run. */
static void begin(pyem_run *run, const double *start) {
    if (run->accelerator)
        run->accelerator->iterations = 0;
    copy(run->current.mixture, start, packed_size(run));
    evaluate(run, &run->current, 0);
}

/* Evaluates the accelerator's guess, if it has one, as the trial. Returns whether it climbs. */
static int guess_climbs(pyem_run *run) {
    if (!run->accelerator)
        return 0;
    int has_guess = pyem_extrapolate(run->objective, run->accelerator, run->current.mixture,
                                     run->current.update, run->trial.mixture);
    if (!has_guess)
        return 0;
    int evaluated = evaluate(run, &run->trial, 1);
    if (evaluated && value(&run->trial) >= value(&run->current))
        return 1;
    pyem_reject_guess(run->accelerator);
    return 0;
}

/* Takes one iteration: to the accelerator's guess if that climbs, and otherwise EM's own step. */
static void iterate(pyem_run *run) {
    int climbs = guess_climbs(run);
    if (!climbs && run->status == PYEM_DONE) {
        copy(run->trial.mixture, run->current.update, packed_size(run));
        evaluate(run, &run->trial, 0);
    }
    pyem_iterate old = run->current;
    run->current = run->trial;
    run->trial = old;
}

/* Writes the current iterate as row i of the output. */
static void store(const pyem_run *run, const pyem_output *output, ptrdiff_t i) {
    ptrdiff_t sums = sums_size(&run->objective->structure);
    copy(output->mixtures + i * packed_size(run), run->current.mixture, packed_size(run));
    copy(output->sums + i * sums, run->current.sums, sums);
    output->log_priors[i] = run->current.log_prior;
    output->extrapolated[i] = (int8_t)run->current.extrapolated;
}

ptrdiff_t pyem_run_path(pyem_run *run, const double *start, ptrdiff_t count,
                        const pyem_output *path) {
    FOR (i, count) {
        if (start && i == 0)
            begin(run, start);
        else
            iterate(run);
        if (run->status != PYEM_DONE)
            return i;
        store(run, path, i);
    }
    return count;
}

/* Iterates until `max_steps`, two small changes running, or a failure. */
static void run_to_the_end(pyem_run *run, ptrdiff_t max_steps, double tol) {
    int small_changes = 0;
    FOR (step, max_steps) {
        if (small_changes == 2 || run->status != PYEM_DONE)
            return;
        double before = value(&run->current);
        iterate(run);
        small_changes = fabs(value(&run->current) - before) < tol ? small_changes + 1 : 0;
    }
}

void pyem_run_batch(pyem_run *run, ptrdiff_t count, const double *starts,
                    const double *point_weights, ptrdiff_t max_steps, double tol,
                    const pyem_output *ends) {
    FOR (i, count) {
        if (point_weights)
            run->point_weights = point_weights + i * run->points->n;
        begin(run, starts + i * packed_size(run));
        run_to_the_end(run, max_steps, tol);
        if (run->status != PYEM_DONE)
            return;
        store(run, ends, i);
    }
}
