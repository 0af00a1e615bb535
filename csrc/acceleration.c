/* Quasi-Newton acceleration of EM: it proposes a longer step, which the loop takes if it climbs.

   An EM step is the gradient, divided by the curvature that the objective would have if every
   point's component were known. Where components overlap, the true curve is flatter, so the step
   falls short and EM crawls. The changes of the gradient over the last few moves show by how much.
   That is L-BFGS (Nocedal, 1980), with EM's own step as its first guess at Newton's.

   L-BFGS needs the objective to curve downwards along the last move, and on a plateau it does not.
   There the proposal is momentum instead: EM's step, plus the move from the last update to this
   one.

   After a proposal fails, the next few go less far beyond EM's step, until trust is regained. */
#include "packed.h"
#include "vector.h"

/* Three vectors with an entry for each parameter. They describe a position, or they are the
   differences between two positions, which is called a move. */
typedef struct {
    double *parameters, *gradient, *em_step;
} vectors;

/* The accelerator's memory is a number of slots, each of which holds three vectors. */
enum { HERE, PREVIOUS, WORK, FIRST_MOVE };

static vectors slot(const pyem_accelerator *accelerator, ptrdiff_t size, ptrdiff_t number) {
    double *begin = accelerator->memory + 3 * size * number;
    return (vectors){begin, begin + size, begin + 2 * size};
}

/* Returns the run's i-th move. Each overwrites the oldest that is still remembered. */
static vectors remembered_move(const pyem_accelerator *accelerator, ptrdiff_t size, ptrdiff_t i) {
    return slot(accelerator, size, FIRST_MOVE + i % accelerator->capacity);
}

ptrdiff_t pyem_accelerator_size(const pyem_structure *s, ptrdiff_t capacity) {
    return 3 * parameters_size(s) * (FIRST_MOVE + capacity);
}

/* ---- The gradient ---- */

/* Writes factor x precision x vector, for a vector of d. */
static void times_precision(const pyem_structure *s, double factor, const double *precision,
                            const double *vector, double *out) {
    FOR (a, s->d) {
        if (s->shape == PYEM_MATRIX)
            out[a] = factor * dot(precision + a * s->d, vector, s->d);
        else
            out[a] = factor * precision[a * diagonal_step(s)] * vector[a];
    }
}

/* Writes factor x precision x change x precision, for a change in one covariance. */
static void between_precisions(const pyem_structure *s, double factor, const double *precision,
                               const double *change, double *out, double *scratch) {
    if (s->shape == PYEM_MATRIX) {
        pyem_multiply(s->d, precision, change, 0, scratch);
        pyem_multiply(s->d, scratch, precision, 0, out);
    } else {
        FOR (e, covariance_size(s))
            out[e] = precision[e] * change[e] * precision[e];
    }
    FOR (e, covariance_size(s))
        out[e] *= factor * columns_per_variance(s);
}

/* The gradient needs no pass of its own, because it is EM's step times the Fisher information of a
   point whose component is known. With w the weight, w' the weight after the step and P the
   precision, that is step / w for a weight, w' P step for a mean, and w' P step P / 2 for a
   covariance. The last leaves out a term in the square of the mean's step, and a prior's few
   imaginary points are left out of the information. That can only make a guess poorer, since the
   loop tests each guess on the objective itself. */
void pyem_gradient(const pyem_objective *objective, const double *packed, const double *step,
                   double *gradient, double *scratch) {
    const pyem_structure *s = &objective->structure;
    parts mixture = pyem_unpack(s, packed);
    ptrdiff_t k = s->k, d = s->d, size = covariance_size(s);

    /* Whatever weight the Gaussians gain, the noise loses. */
    double noise_weight = objective->box ? 1 - total(mixture.weights, k) : 0;
    double from_noise = noise_weight > 0 ? total(step, k) / noise_weight : 0;
    FOR (j, k) {
        ptrdiff_t mean = k + j * d;
        gradient[j] = step[j] / (mixture.weights[j] + objective->empty_weight) + from_noise;
        times_precision(s, mixture.weights[j] + step[j],
                        mixture.precisions + covariance_of(s, j) * size, step + mean,
                        gradient + mean);
    }
    FOR (m, covariance_count(s)) {
        ptrdiff_t covariance = k + k * d + m * size;
        double new_weight =
            s->tied ? total(mixture.weights, k) + total(step, k) : mixture.weights[m] + step[m];
        between_precisions(s, new_weight / 2, mixture.precisions + m * size, step + covariance,
                           gradient + covariance, scratch);
    }
}

/* ---- Which way to go ---- */

/* Adds factor x from to a vector. */
static void add_multiple(double *to, double factor, const double *from, ptrdiff_t size) {
    FOR (i, size)
        to[i] += factor * from[i];
}

/* Returns how sharply the objective curves downwards along a move. */
static double curvature(vectors move, ptrdiff_t size) {
    return -dot(move.parameters, move.gradient, size);
}

/* Writes the step from `here` to the maximum, if the curvature is what the remembered moves met.
   This is the two-loop recursion of L-BFGS. Where that multiplies a gradient by a first guess at
   the inverse curvature, EM has done so already, so EM's steps are carried along instead. */
static void quasi_newton_step(const pyem_accelerator *accelerator, ptrdiff_t size, vectors here,
                              double *step) {
    ptrdiff_t newest = accelerator->moves - 1;
    ptrdiff_t count = newest < accelerator->capacity ? newest + 1 : accelerator->capacity;
    double curvatures[count], coefficients[count];
    double *gradient = slot(accelerator, size, WORK).gradient;
    copy(gradient, here.gradient, size);
    copy(step, here.em_step, size);

    FOR (age, count) {
        vectors move = remembered_move(accelerator, size, newest - age);
        curvatures[age] = curvature(move, size);
        coefficients[age] = dot(move.parameters, gradient, size) / curvatures[age];
        add_multiple(gradient, coefficients[age], move.gradient, size);
        add_multiple(step, coefficients[age], move.em_step, size);
    }

    /* Lengthen EM's step by as much as it fell short along the newest move. */
    vectors last = remembered_move(accelerator, size, newest);
    double stretch = curvatures[0] / (fabs(dot(last.gradient, last.em_step, size)) + 1e-300);
    if (stretch > 1)
        FOR (i, size)
            step[i] *= stretch;

    for (ptrdiff_t age = count - 1; age >= 0; age--) {
        vectors move = remembered_move(accelerator, size, newest - age);
        double correction = dot(move.gradient, step, size) / curvatures[age];
        add_multiple(step, coefficients[age] + correction, move.parameters, size);
    }
}

/* Writes how far to go beyond EM's step, by L-BFGS or by momentum. It remembers the last move. */
static void choose_extra(pyem_accelerator *accelerator, ptrdiff_t size, vectors here,
                         double *extra) {
    vectors move = slot(accelerator, size, PREVIOUS); /* That position is not needed again. */
    FOR (i, 3 * size)
        move.parameters[i] = here.parameters[i] - move.parameters[i];
    int curves_down = curvature(move, size) > 0;
    if (curves_down) {
        vectors kept = remembered_move(accelerator, size, accelerator->moves);
        copy(kept.parameters, move.parameters, 3 * size);
        accelerator->moves++;
    }
    if (curves_down) {
        quasi_newton_step(accelerator, size, here, extra);
        add_multiple(extra, -1, here.em_step, size);
    } else {
        /* An update is a position plus EM's step, so this is the change in the update. */
        FOR (i, size)
            extra[i] = move.parameters[i] + move.em_step[i];
    }
}

/* ---- Making a mixture there ---- */

/* Returns whether the guess's weights can be a mixture's. If their sum is not free, it makes that
   the update's again, since rounding errors would otherwise grow from one guess to the next. */
static int settle_weights(const pyem_objective *objective, parts update, parts guess) {
    ptrdiff_t k = objective->structure.k;
    FOR (j, k)
        if (!(guess.weights[j] >= 0))
            return 0;
    double sum = total(guess.weights, k);
    if (objective->box && objective->noise_weight == 0)
        return sum < 1;
    double factor = total(update.weights, k) / sum;
    FOR (j, k)
        guess.weights[j] *= factor;
    return 1;
}

/* Factors the guess's covariances. Returns whether all that may change are well-conditioned. */
static int factor_and_check(const pyem_objective *objective, parts guess) {
    const pyem_structure *s = &objective->structure;
    if (pyem_factor(s, guess) != PYEM_DONE)
        return 0;
    FOR (m, covariance_count(s))
        if (!pyem_is_frozen(objective, m) && pyem_is_near_singular(objective, guess, m))
            return 0;
    return 1;
}

/* Writes the packed mixture that lies share x extra beyond the update. Returns whether it is one
   that the objective allows. */
static int make_guess(const pyem_objective *objective, const double *update, double share,
                      const double *extra, double *packed) {
    const pyem_structure *s = &objective->structure;
    copy(packed, update, pyem_offset(s, PYEM_PACKED_SIZE));
    add_multiple(packed, share, extra, parameters_size(s));
    parts guess = pyem_unpack(s, packed);
    if (!settle_weights(objective, pyem_unpack(s, update), guess))
        return 0;
    if (!factor_and_check(objective, guess))
        return 0;
    if (!has_equalities(s) || objective->frozen || objective->fixed_covariances)
        return 1;
    pyem_equalise(s, guess.weights, 0, guess, objective->rounds);
    return factor_and_check(objective, guess);
}

/* Returns whether the M-step found a collapse in a component that was not frozen already. */
static int has_new_collapse(const pyem_objective *objective, const double *update) {
    const pyem_structure *s = &objective->structure;
    double frozen = objective->frozen ? total(objective->frozen, s->k) : 0;
    return total(pyem_unpack(s, update).collapsed, s->k) > frozen;
}

/* Tries the trusted share of the extra step, then half of that, and so on, until one gives a valid
   mixture. Returns whether any did. */
static int find_guess(const pyem_objective *objective, const pyem_accelerator *accelerator,
                      const double *update, const double *extra, double *guess) {
    if (has_new_collapse(objective, update))
        return 0;
    double share = accelerator->trust;
    FOR (attempt, accelerator->halvings + 1) {
        if (make_guess(objective, update, share, extra, guess))
            return 1;
        share /= 2;
    }
    return 0;
}

int pyem_extrapolate(const pyem_objective *objective, pyem_accelerator *accelerator,
                     const double *current, const double *update, double *guess) {
    ptrdiff_t size = parameters_size(&objective->structure);
    if (accelerator->iterations == 0) {
        accelerator->moves = 0;
        accelerator->trust = 1;
    }
    vectors here = slot(accelerator, size, HERE);
    double *extra = slot(accelerator, size, WORK).parameters;
    FOR (i, size) {
        here.parameters[i] = current[i];
        here.em_step[i] = update[i] - current[i];
    }
    pyem_gradient(objective, current, here.em_step, here.gradient, extra);

    double expected_gain = dot(here.gradient, here.em_step, size);
    int em_is_slow = accelerator->iterations > 0 &&
                     expected_gain > accelerator->slow_ratio * accelerator->expected_gain;
    int found = 0;
    if (em_is_slow) {
        choose_extra(accelerator, size, here, extra);
        found = find_guess(objective, accelerator, update, extra, guess);
        accelerator->trust = accelerator->trust < 0.5 ? 2 * accelerator->trust : 1;
    }
    copy(slot(accelerator, size, PREVIOUS).parameters, here.parameters, 3 * size);
    accelerator->expected_gain = expected_gain;
    accelerator->iterations++;
    return found;
}

/* Trust doubles with each proposal, so a failure leaves it lower for the next two. */
void pyem_reject_guess(pyem_accelerator *accelerator) {
    accelerator->trust /= 4;
}
