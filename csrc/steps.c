/* What happens between passes: the M-step, and the loop. In NumPy, these few sums would take
   longer than a pass over a small table. */
#include <math.h>
#include <string.h>

#include "kernel.h"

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

/* Factors the covariances, and gives each its penalty. Returns 0 if they make no mixture. */
static int prepare(const pyem_run *run, const double *weights, double *scales, double *residuals,
                   double *penalties) {
    const pyem_form *f = &run->form;
    ptrdiff_t k = f->k, d = f->d, distinct = f->tied ? 1 : k, across = diagonal(f) > 0;
    const double *covariances = weights + k + k * d;
    if (f->shape == PYEM_MATRIX) pyem_cholesky(distinct, d, covariances, scales, NULL, residuals);
    else FOR(e, distinct * entries(f)) scales[e] = residuals[e] = covariances[e];
    double total = 0;
    int sound = 1;
    FOR(j, k) sound &= weights[j] >= 0, total += weights[j], penalties[j] = 0;
    FOR(j, distinct) FOR(a, d) {
        double residual = residuals[across ? j * d + a : j];
        sound &= residual > 0;
        if (run->blur) penalties[j] += run->blur[a] / residual;
    }
    return sound && !(f->noise && total > 1 + 1e-12);
}

/* Start s. While the likelihood climbs, Nesterov's momentum carries each step further. If
   that leads to no mixture, it goes back to the `plain` step. */
static ptrdiff_t climb(const pyem_points *points, const pyem_run *run, ptrdiff_t s) {
    const pyem_form *f = &run->form;
    ptrdiff_t k = f->k, d = f->d, distinct = f->tied ? 1 : k;
    ptrdiff_t size = k + k * d + distinct * entries(f);
    double *now = run->parameters + s * size, *sums = run->sums + s * (2 + size);
    double *scales = run->scales + s * distinct * entries(f), last = -INFINITY, streak = 0;
    double *residuals = run->residuals + s * distinct * (diagonal(f) ? d : 1);
    double *plain = run->scratch, *centres = plain + size, *each = centres + k * d;
    pyem_points given = run->given ? *run->given : *points;
    pyem_mixture mixture = {k, f->shape, f->tied, now, centres, scales, run->box};
    pyem_request request = {.penalties = each, .sums = sums, .centres = centres};
    if (run->point_weights) request.point_weights = run->point_weights + s * run->weights_step;
    if (run->given) request.given = &given, given.data += s * k * given.column_stride, given.d = k;
    for (ptrdiff_t step = 0;; step++, request.given = NULL) {
        while (!prepare(run, now, scales, residuals, each) && !request.given) {
            if (streak <= 1) return -1;
            memcpy(now, plain, (size_t)size * sizeof(double)), streak = 1;
        }
        memcpy(centres, now + k, (size_t)(k * d) * sizeof(double));
        memset(sums, 0, (size_t)(2 + size) * sizeof(double));
        if (pyem_pass(points, &mixture, &request) != PYEM_DONE) return -1;
        if (run->path) FOR(i, 1 + size) run->path[step * (1 + size) + i] = i ? now[i - 1] : sums[0];
        double gain = sums[0] - last;
        if (step == run->steps || (fabs(gain) < run->tol && streak <= 1)) return step;
        if (!request.given) last = sums[0];
        int calm = run->path || step < 2 || step + 1 == run->steps; /* It ends on a plain step. */
        streak = calm || gain < run->tol ? 1 : streak + 1;

        const double *prior = run->prior ? run->prior + s * (2 + size) : NULL;
        if (pyem_m_step(f, sums, centres, 1, prior, run->prior_rows, run->blur, now) && run->path)
            return -1;
        FOR(j, k) each[j] = sums[1 + j] + run->prior_rows;
        if (run->frames)
            pyem_constrain(f, each, now + k + k * d, run->frames + s * run->frame_size, 1);
        FOR(i, size) {
            double push = streak > 1 ? (streak - 1) / (streak + 2) * (now[i] - plain[i]) : 0;
            plain[i] = now[i], now[i] += push;
        }
    }
}

void pyem_hurry(const pyem_points *points, const pyem_run *run) {
    FOR(s, run->count) run->taken[s] = climb(points, run, s);
}
