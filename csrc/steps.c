/* What happens between passes: the M-step, and the leap that speeds EM up. In NumPy, these few
   sums would take longer than a pass over a small table. */
#include <math.h>
#include <string.h>

#include "kernel.h"

static double square(double x) { return x * x; }

/* The numbers in one covariance, and the step from one column's variance to the next. */
static ptrdiff_t entries(const pyem_form *f) {
    return f->shape == PYEM_MATRIX ? f->d * f->d : f->shape == PYEM_DIAGONAL ? f->d : 1;
}
static ptrdiff_t diagonal(const pyem_form *f) {
    return f->shape == PYEM_MATRIX ? f->d + 1 : f->shape == PYEM_DIAGONAL;
}

int pyem_m_step(const pyem_form *f, const double *sums, const double *centres, int move_means,
                const double *prior, double prior_rows, const double *blur, double *parameters) {
    ptrdiff_t k = f->k, d = f->d, size = entries(f), distinct = f->tied ? 1 : k;
    ptrdiff_t counts = 1, first = counts + k, second = first + k * d;
    double *weights = parameters, *means = weights + k, *covariances = means + k * d;
    double total = 0, pooled = 0;
    int moved = 0, cancelled = 0;
#define SUM(index) (sums[index] + (prior ? prior[index] : 0))
    FOR(j, k) total += sums[counts + j], pooled += SUM(counts + j);
    memset(covariances, 0, (size_t)(distinct * size) * sizeof(double));

    /* P(j) = N_j / N, and mu_j = c_j + s_j, where s_j = SUM r (x - c_j) / N_j. The scatter about
       mu_j is less than that about c_j by N_j s_j s_j', which `covariances` holds for now. */
    FOR(j, k) {
        double n = SUM(counts + j) + 1e-300, *s = means + j * d;
        double *excess = covariances + (f->tied ? 0 : j * size);
        weights[j] = sums[counts + j] / (f->noise ? sums[second + distinct * size] : total);
        FOR(a, d) s[a] = move_means ? SUM(first + j * d + a) / n : 0;
        if (f->shape == PYEM_MATRIX) FOR(a, d) FOR(b, d) excess[a * d + b] += n * (s[a] * s[b]);
        else FOR(a, d) excess[a * diagonal(f)] += n * (s[a] * s[a]);
        FOR(a, d) moved |= (s[a] += centres[j * d + a]) != centres[j * d + a];
    }

    FOR(j, distinct) {
        double *C = covariances + j * size, blurred = f->tied ? total : sums[counts + j];
        double n = (f->tied ? pooled : SUM(counts + j)) + prior_rows + 1e-300;
        ptrdiff_t own = second + j * size;
        if (f->shape == PYEM_SPHERICAL) n *= (double)d;
        FOR(a, d) cancelled |= C[a * diagonal(f)] > 0.999 * SUM(own + a * diagonal(f));
        FOR(e, size) C[e] = SUM(own + e) - C[e];
        if (blur) FOR(a, d) C[a * diagonal(f)] += blurred * blur[a];
        FOR(e, size) C[e] /= n;
    }
    return moved && cancelled;
}

double pyem_leap(const pyem_form *f, const double *zero, const double *one, const double *two,
                 double reach, double *far) {
    ptrdiff_t k = f->k, d = f->d, size = entries(f), covariances = k + k * d;
    double length = 0, curve = 1e-300;
#define STEP(i) (one[i] - zero[i])
#define BEND(i) (two[i] - one[i] - STEP(i))
    /* Measure each parameter in its own standard error, so that units drop out. */
#define MEASURE(i, unit) length += square(STEP(i) * (unit)), curve += square(BEND(i) * (unit))
    FOR(j, k) {
        ptrdiff_t own = covariances + (f->tied ? 0 : j * size);
        double root = sqrt(two[j] + 1e-12), pooled = f->tied ? 1 : root, *per_sigma = far;
        FOR(a, d) per_sigma[a] = 1 / sqrt(two[own + a * diagonal(f)]);
        MEASURE(j, 1 / root);
        FOR(a, d) MEASURE(k + j * d + a, root * per_sigma[a]);
        if (f->tied && j > 0) continue;
        if (f->shape == PYEM_MATRIX)
            FOR(a, d) FOR(b, d) MEASURE(own + a * d + b, pooled * per_sigma[a] * per_sigma[b]);
        else
            FOR(a, size) MEASURE(own + a, pooled * per_sigma[a] * per_sigma[a]);
    }
    double stride = sqrt(length / curve);
    if (stride > reach) stride = reach;
    FOR(i, covariances + (f->tied ? 1 : k) * size)
        far[i] = zero[i] + 2 * stride * STEP(i) + stride * stride * BEND(i);
    return stride;
}

ptrdiff_t pyem_hurry(const pyem_points *points, const pyem_run *run, ptrdiff_t steps) {
    const pyem_form *f = &run->form;
    ptrdiff_t k = f->k, d = f->d, distinct = f->tied ? 1 : k, size = k + k * d + distinct * entries(f);
    double *means = run->parameters + k, *covariances = means + k * d, last = -INFINITY;
    double *centres = run->scratch, *each = centres + k * d;
    int matrix = f->shape == PYEM_MATRIX;
    const double *scales = matrix ? run->scales : covariances;
    const double *residuals = matrix ? run->residuals : covariances;
    pyem_mixture mixture = {k, f->shape, f->tied, run->parameters, centres, scales, run->box};
    pyem_request request = {.point_weights = run->point_weights, .given = run->given,
                            .penalties = each, .sums = run->sums, .centres = centres};
    for (ptrdiff_t step = 0;; step++, request.given = NULL) {
        if (matrix) pyem_cholesky(distinct, d, covariances, run->scales, NULL, run->residuals);
        FOR(j, distinct) {
            each[j] = 0;
            FOR(a, d) {
                double residual = residuals[f->shape == PYEM_SPHERICAL ? j : j * d + a];
                if (!(residual > 0 || request.given)) return -1;
                if (run->blur) each[j] += run->blur[a] / residual;
            }
        }
        memcpy(centres, means, (size_t)(k * d) * sizeof(double));
        memset(run->sums, 0, (size_t)(2 + size) * sizeof(double));
        if (pyem_pass(points, &mixture, &request) != PYEM_DONE) return -1;
        if (run->path) {
            run->path[step * (1 + size)] = run->sums[0];
            memcpy(run->path + step * (1 + size) + 1, run->parameters, (size_t)size * sizeof(double));
        }
        if (step == steps || fabs(run->sums[0] - last) < run->tol) return step;
        if (!request.given) last = run->sums[0];
        int cancelled = pyem_m_step(f, run->sums, centres, 1, run->prior, run->prior_rows, run->blur,
                                    run->parameters);
        if (cancelled && run->path) return -1;
        FOR(j, k) each[j] = run->sums[1 + j] + run->prior_rows;
        if (run->frame) pyem_constrain(f, each, covariances, run->frame, 1);
    }
}
