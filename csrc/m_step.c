/* The M-step, from the sums of a pass. It is in C because NumPy would take longer over these few
   numbers than a pass takes over a small table.

   With N_j = SUM r and the sums taken about a centre c_j, the maximum-likelihood estimates are

       P(j)  = N_j / N
       xbar_j = c_j + SUM r (x - c_j) / N_j
       W_j   = SUM r (x - c_j)(x - c_j)' - N_j (xbar_j - c_j)(xbar_j - c_j)'

   with the mean xbar_j and the covariance W_j / N_j. W_j is called the scatter. A prior adds kappa
   imaginary points at m to each mean, and n0 imaginary points with the scatter S to each
   covariance. (n0 is not its degrees of freedom: see pyem/gaussians/prior.py.) That gives

       mean_j       = (N_j xbar_j + kappa m) / (N_j + kappa)
       covariance_j = (W_j + S + kappa N_j / (N_j + kappa) (xbar_j - m)(xbar_j - m)') / (N_j + n0)

   pyem_estimate computes those. pyem_restrict then applies the options that limit them. */
#include "packed.h"
#include "vector.h"

/* Added to a count before dividing by it, so that an empty component gives 0 and not NaN. */
#define TINY 1e-300

/* A scatter under this share of the second moments that it came from has lost three digits. That
   happens when a mean lies some 30 sigmas from its centre. */
#define CANCELLED 1e-3

/* ---- Packed mixtures ---- */

/* Writes where each part begins in a packed mixture, and last where the whole ends. */
static void find_offsets(const pyem_structure *s, ptrdiff_t offsets[PYEM_PACKED_SIZE + 1]) {
    ptrdiff_t covariances = covariance_count(s) * covariance_size(s);
    ptrdiff_t sizes[PYEM_PACKED_SIZE] = {
        [PYEM_WEIGHTS] = s->k,
        [PYEM_MEANS] = s->k * s->d,
        [PYEM_COVARIANCES] = covariances,
        [PYEM_SCALES] = covariances,
        [PYEM_PRECISIONS] = covariances,
        [PYEM_CONDITIONAL_VARIANCES] = covariance_count(s) * variance_count(s),
        [PYEM_DECOMPOSITION] = pyem_decomposition_size(s),
        [PYEM_COLLAPSED] = s->k,
    };
    offsets[0] = 0;
    FOR (part, PYEM_PACKED_SIZE)
        offsets[part + 1] = offsets[part] + sizes[part];
}

ptrdiff_t pyem_offset(const pyem_structure *s, int part) {
    ptrdiff_t offsets[PYEM_PACKED_SIZE + 1];
    find_offsets(s, offsets);
    return offsets[part];
}

/* Returns pointers to the parts of a packed mixture. If that is const, only read through them. */
parts pyem_unpack(const pyem_structure *s, const double *packed) {
    ptrdiff_t offsets[PYEM_PACKED_SIZE + 1];
    find_offsets(s, offsets);
    double *begin = (double *)packed;
    return (parts){
        .weights = begin + offsets[PYEM_WEIGHTS],
        .means = begin + offsets[PYEM_MEANS],
        .covariances = begin + offsets[PYEM_COVARIANCES],
        .scales = begin + offsets[PYEM_SCALES],
        .precisions = begin + offsets[PYEM_PRECISIONS],
        .conditional_variances = begin + offsets[PYEM_CONDITIONAL_VARIANCES],
        .decomposition = begin + offsets[PYEM_DECOMPOSITION],
        .collapsed = begin + offsets[PYEM_COLLAPSED],
    };
}

/* Computes the scales, precisions and conditional variances from the covariances. Returns a
   status. */
ptrdiff_t pyem_factor(const pyem_structure *s, parts mixture) {
    if (s->shape == PYEM_MATRIX)
        return pyem_cholesky(covariance_count(s), s->d, mixture.covariances, mixture.scales, NULL,
                             mixture.precisions, mixture.conditional_variances);
    FOR (e, covariance_count(s) * covariance_size(s)) {
        double variance = mixture.covariances[e];
        mixture.scales[e] = variance;
        mixture.precisions[e] = 1 / variance;
        mixture.conditional_variances[e] = variance;
    }
    return PYEM_DONE;
}

ptrdiff_t pyem_complete(const pyem_structure *s, ptrdiff_t count, double *packed, int rounds) {
    FOR (i, count) {
        parts mixture = pyem_unpack(s, packed + i * pyem_offset(s, PYEM_PACKED_SIZE));
        if (has_equalities(s))
            pyem_equalise(s, mixture.weights, 0, mixture, rounds);
        if (pyem_factor(s, mixture) != PYEM_DONE)
            return PYEM_NO_MEMORY;
    }
    return PYEM_DONE;
}

/* ---- The first half: the formulas ---- */

/* Adds weight (u - v)(u - v)' to a scatter, in the structure's shape. A NULL v stands for 0. A
   sphere's scatter is the sum over its columns. */
static void add_outer_product(const pyem_structure *s, double weight, const double *u,
                              const double *v, double *scatter) {
    ptrdiff_t d = s->d;
    FOR (a, d) {
        double along_a = v ? u[a] - v[a] : u[a];
        if (s->shape != PYEM_MATRIX) {
            scatter[a * diagonal_step(s)] += weight * (along_a * along_a);
            continue;
        }
        FOR (b, d)
            scatter[a * d + b] += weight * (along_a * (v ? u[b] - v[b] : u[b]));
    }
}

/* Computes one component's `mean` from its count, first moments and centre. `scatter` holds second
   moments about the centre, and is moved to that mean. */
static void estimate_mean(const pyem_objective *objective, double count, const double *first,
                          const double *centre, double *mean, double *scatter) {
    const pyem_structure *s = &objective->structure;
    const pyem_prior *prior = &objective->prior;
    if (objective->fixed_means) {
        copy(mean, centre, s->d);
        if (prior->mean)
            add_outer_product(s, prior->mean_count, mean, prior->mean, scatter);
        return;
    }
    double *shift = mean;
    FOR (a, s->d)
        shift[a] = first[a] / (count + TINY);
    add_outer_product(s, -count, shift, NULL, scatter);
    FOR (a, s->d)
        mean[a] = centre[a] + shift[a];
    if (prior->mean) {
        double pull = prior->mean_count / (count + prior->mean_count);
        add_outer_product(s, pull * count, mean, prior->mean, scatter);
        FOR (a, s->d)
            mean[a] += pull * (prior->mean[a] - mean[a]);
    }
}

/* Turns the scatter of `count` points into their covariance, in place. Returns 1 if the scatter is
   so much less than the `second` moments that it has lost digits. */
static int estimate_covariance(const pyem_objective *objective, double count, const double *second,
                               double *scatter) {
    const pyem_structure *s = &objective->structure;
    ptrdiff_t size = covariance_size(s), step = diagonal_step(s);
    if (objective->prior.scatter)
        FOR (e, size)
            scatter[e] += columns_per_variance(s) * objective->prior.scatter[e];
    int cancelled = 0;
    FOR (a, variance_count(s))
        cancelled |= scatter[a * step] < CANCELLED * second[a * step];
    if (objective->quantisation)
        FOR (a, s->d)
            scatter[a * step] += count * objective->quantisation[a];
    double divisor = (count + objective->prior.count + TINY) * columns_per_variance(s);
    FOR (e, size)
        scatter[e] /= divisor;
    return cancelled;
}

/* Does pyem_estimate's work for one set of sums. */
static int estimate(const pyem_objective *objective, const double *sums, const double *centres,
                    parts mixture) {
    const pyem_structure *s = &objective->structure;
    ptrdiff_t k = s->k, d = s->d, size = covariance_size(s);
    const double *counts = sums + 1;
    const double *first = counts + k;
    const double *second = first + k * d;
    double in_gaussians = total(counts, k);
    double with_noise = objective->box ? sums[sums_size(s) - 1] : in_gaussians;

    copy(mixture.covariances, second, covariance_count(s) * size);
    FOR (j, k) {
        mixture.weights[j] = counts[j] / with_noise;
        estimate_mean(objective, counts[j], first + j * d, centres + j * d, mixture.means + j * d,
                      mixture.covariances + covariance_of(s, j) * size);
    }
    int cancelled = 0;
    FOR (m, covariance_count(s))
        cancelled |= estimate_covariance(objective, s->tied ? in_gaussians : counts[m],
                                         second + m * size, mixture.covariances + m * size);
    int moved = 0; /* If no mean moved, taking the sums again would give the same sums. */
    FOR (e, k * d)
        moved |= mixture.means[e] != centres[e];
    return cancelled && moved;
}

int pyem_estimate(const pyem_objective *objective, ptrdiff_t count, const double *sums,
                  const double *centres, double *packed) {
    const pyem_structure *s = &objective->structure;
    int cancelled = 0;
    FOR (i, count)
        cancelled |= estimate(objective, sums + i * sums_size(s), centres + i * s->k * s->d,
                              pyem_unpack(s, packed + i * pyem_offset(s, PYEM_PACKED_SIZE)));
    return cancelled;
}

/* ---- The second half: the limits ---- */

/* Returns whether covariance m may not change. A tied one may, unless every component is frozen. */
int pyem_is_frozen(const pyem_objective *objective, ptrdiff_t m) {
    const pyem_structure *s = &objective->structure;
    if (!objective->frozen)
        return 0;
    return s->tied ? total(objective->frozen, s->k) == (double)s->k : objective->frozen[m] != 0;
}

/* Returns whether covariance m has a column whose conditional variance is not above the floor, or
   is too small beside its variance for a double to hold. The mixture must be factored. */
int pyem_is_near_singular(const pyem_objective *objective, parts mixture, ptrdiff_t m) {
    const pyem_structure *s = &objective->structure;
    const double *covariance = mixture.covariances + m * covariance_size(s);
    FOR (a, variance_count(s)) {
        double conditional = mixture.conditional_variances[m * variance_count(s) + a];
        double least = objective->floor[a];
        if (s->shape == PYEM_SPHERICAL)
            least = total(objective->floor, s->d) / (double)s->d;
        double variance = covariance[a * diagonal_step(s)];
        if (!(conditional > least && conditional > objective->least_ratio * variance))
            return 1;
    }
    return 0;
}

/* Puts back the old covariance m, with all that derives from it. */
static void keep_covariance(const pyem_structure *s, parts old, parts mixture, ptrdiff_t m) {
    ptrdiff_t size = covariance_size(s), variances = variance_count(s);
    copy(mixture.covariances + m * size, old.covariances + m * size, size);
    copy(mixture.scales + m * size, old.scales + m * size, size);
    copy(mixture.precisions + m * size, old.precisions + m * size, size);
    copy(mixture.conditional_variances + m * variances, old.conditional_variances + m * variances,
         variances);
}

static void keep_all_covariances(const pyem_structure *s, parts old, parts mixture) {
    FOR (m, covariance_count(s))
        keep_covariance(s, old, mixture, m);
    copy(mixture.decomposition, old.decomposition, pyem_decomposition_size(s));
}

/* Applies fixed weights or a fixed noise weight. */
static void restrict_weights(const pyem_objective *objective, parts old, parts mixture) {
    ptrdiff_t k = objective->structure.k;
    if (objective->fixed_weights) {
        copy(mixture.weights, old.weights, k);
    } else if (objective->noise_weight > 0) {
        double factor = (1 - objective->noise_weight) / total(mixture.weights, k);
        FOR (j, k)
            mixture.weights[j] *= factor;
    }
}

static void add_ridge(const pyem_objective *objective, parts mixture) {
    const pyem_structure *s = &objective->structure;
    FOR (m, covariance_count(s))
        FOR (a, s->d)
            mixture.covariances[m * covariance_size(s) + a * diagonal_step(s)] +=
                objective->ridge[a] / columns_per_variance(s);
}

/* Puts back each covariance that is frozen or near-singular, and marks its components as collapsed.
   Keeping an old covariance cannot lower the objective. If the covariances have something in
   common, they can only be kept together. */
static void guard_against_collapse(const pyem_objective *objective, parts old, parts mixture) {
    const pyem_structure *s = &objective->structure;
    int any_kept = 0;
    FOR (m, covariance_count(s)) {
        if (!pyem_is_frozen(objective, m) && !pyem_is_near_singular(objective, mixture, m))
            continue;
        keep_covariance(s, old, mixture, m);
        any_kept = 1;
        FOR (j, s->k)
            if (covariance_of(s, j) == m)
                mixture.collapsed[j] = 1;
    }
    if (any_kept && has_equalities(s))
        keep_all_covariances(s, old, mixture);
}

ptrdiff_t pyem_restrict(const pyem_objective *objective, const double *sums,
                        const double *packed_old, double *packed) {
    const pyem_structure *s = &objective->structure;
    parts old = pyem_unpack(s, packed_old), mixture = pyem_unpack(s, packed);
    FOR (j, s->k) {
        /* Only a prior gives an estimate to a component that has no points. */
        int empty = !objective->prior.scatter && mixture.weights[j] < objective->empty_weight;
        mixture.collapsed[j] = empty || (objective->frozen && objective->frozen[j]);
    }
    restrict_weights(objective, old, mixture);
    if (objective->fixed_covariances) {
        keep_all_covariances(s, old, mixture);
        return PYEM_DONE;
    }
    if (objective->ridge)
        add_ridge(objective, mixture);
    if (has_equalities(s)) {
        copy(mixture.decomposition, old.decomposition, pyem_decomposition_size(s));
        pyem_equalise(s, sums + 1, objective->prior.count, mixture, objective->rounds);
    }
    if (pyem_factor(s, mixture) != PYEM_DONE)
        return PYEM_NO_MEMORY;
    guard_against_collapse(objective, old, mixture);
    return PYEM_DONE;
}

/* ---- The prior's density ---- */

/* Returns ln det(covariance), from its scale. */
static double log_determinant(const pyem_structure *s, const double *scale) {
    double logs = log_product(scale, s->d, diagonal_step(s));
    return s->shape == PYEM_MATRIX ? 2 * logs : logs;
}

/* Returns (u - v)' precision (u - v). */
static double squared_distance(const pyem_structure *s, const double *precision, const double *u,
                               const double *v) {
    ptrdiff_t d = s->d;
    double sum = 0;
    FOR (a, d) {
        if (s->shape == PYEM_MATRIX)
            FOR (b, d)
                sum += (u[a] - v[a]) * precision[a * d + b] * (u[b] - v[b]);
        else
            sum += (u[a] - v[a]) * precision[a * diagonal_step(s)] * (u[a] - v[a]);
    }
    return sum;
}

/* The log-density is -1/2 of: SUM (n0 ln det(covariance) + tr(precision S)) over the distinct
   covariances, plus SUM kappa (mean - m)' precision (mean - m) over the components. */
double pyem_log_prior(const pyem_objective *objective, const double *packed) {
    const pyem_structure *s = &objective->structure;
    const pyem_prior *prior = &objective->prior;
    if (!prior->scatter)
        return 0;
    parts mixture = pyem_unpack(s, packed);
    ptrdiff_t size = covariance_size(s);
    double sum = 0;
    FOR (m, covariance_count(s)) {
        sum += prior->count * log_determinant(s, mixture.scales + m * size);
        sum += columns_per_variance(s) * dot(mixture.precisions + m * size, prior->scatter, size);
    }
    if (prior->mean)
        FOR (j, s->k)
            sum += prior->mean_count *
                   squared_distance(s, mixture.precisions + covariance_of(s, j) * size,
                                    mixture.means + j * s->d, prior->mean);
    return -sum / 2;
}
