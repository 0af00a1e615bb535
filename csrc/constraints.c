/* Covariances as volume x orientation x shape x orientation' (Celeux and Govaert, 1995).
   Each of the three is made the best that it can be given the other two, in turn. */
#include "vector.h"

static double geometric_mean(const double *values, ptrdiff_t d) {
    double logs = 0;
    FOR(a, d) logs += ln(values[a]) / (double)d;
    double root = vec_exp(splat(-fabs(logs)))[0];
    return logs > 0 ? 1 / root : root;
}

/* Replaces rows p and q by their rotation through the angle with cosine c and sine s. */
static void rotate(double *rows, ptrdiff_t d, ptrdiff_t p, ptrdiff_t q, double c, double s) {
    FOR(a, d) {
        double u = rows[p * d + a], v = rows[q * d + a];
        rows[p * d + a] = c * u + s * v, rows[q * d + a] = c * v - s * u;
    }
}

/* Orientation. Turns each pair of the axes that `count` components share through the angle t
   that lowers SUM n_j tr(inverse(covariance_j) S_j) most. That has the form
   -(x cos 2t + y sin 2t). For one component this is Jacobi's method. S turns with the axes.
   Returns the largest sine. */
static double turn(ptrdiff_t count, ptrdiff_t d, const double *n, const double *volumes,
                   const double *shapes, double *S, double *axes) {
    double most = 0;
    FOR(q, d) FOR(p, q) {
        double x = 0, y = 0;
        FOR(j, count) {
            const double *own = S + j * d * d, *A = shapes + j * d;
            double pull = n[j] / volumes[j] * (1 / A[q] - 1 / A[p]);
            x += pull * (own[p * d + p] - own[q * d + q]) / 2, y += pull * own[p * d + q];
        }
        double size = fabs(x) + fabs(y), r = sqrt((x / size) * (x / size) + (y / size) * (y / size));
        if (!(r > 0)) continue;
        double large = sqrt((1 + fabs(x) / size / r) / 2), small = y / size / r / (2 * large);
        double c = x < 0 ? small : large, s = x < 0 ? large : small;
        rotate(axes, d, p, q, c, s);
        FOR(j, count) {
            double *own = S + j * d * d;
            rotate(own, d, p, q, c, s);
            double pp = c * own[p * d + p] + s * own[p * d + q];
            double pq = c * own[p * d + q] - s * own[p * d + p];
            own[q * d + q] = c * own[q * d + q] - s * own[q * d + p];
            own[p * d + p] = pp, own[p * d + q] = own[q * d + p] = pq;
            FOR(a, d) own[a * d + p] = own[p * d + a], own[a * d + q] = own[q * d + a];
        }
        if (fabs(s) > most) most = fabs(s);
    }
    return most;
}

/* Shape and volume, from the variances along the axes, which lie `step` apart in S.
   Returns the mean ln volume, which is all that is then left of the cost. */
static double scale(const pyem_form *f, const double *n, const double *S, ptrdiff_t step,
                    double *volumes, double *shapes) {
    ptrdiff_t k = f->k, d = f->d, size = step > 1 ? d * d : d;
    double total = 0, pooled = 0, cost = 0;
#define VARIANCE(j, a) (S[(j) * size + (a) * step] > 1e-300 ? S[(j) * size + (a) * step] : 1e-300)
    FOR(j, k) FOR(a, d) shapes[j * d + a] = VARIANCE(j, a) * (f->equal_shape ? n[j] / volumes[j] : 1);
    if (f->equal_shape) FOR(j, k - 1) FOR(a, d) shapes[a] += shapes[(j + 1) * d + a];
    FOR(j, k) {
        double *A = shapes + j * d, norm = f->equal_shape && j ? 1 : geometric_mean(A, d);
        volumes[j] = 0;
        FOR(a, d) A[a] = f->equal_shape && j ? shapes[a] : A[a] / norm;
        FOR(a, d) volumes[j] += VARIANCE(j, a) / A[a] / (double)d;
        total += n[j], pooled += n[j] * volumes[j];
    }
    FOR(j, k) cost += n[j] * ln(volumes[j] = f->equal_volume ? pooled / total : volumes[j]);
    return cost / total;
}

/* S becomes axes S axes'. */
static void to_axes(ptrdiff_t d, const double *axes, double *S, double *scratch) {
    memset(scratch, 0, (size_t)(d * d) * sizeof(double));
    FOR(p, d) FOR(a, d) FOR(b, d) scratch[b + p * d] += axes[p * d + a] * S[a * d + b];
    FOR(p, d) FOR(q, p + 1) {
        double sum = 0;
        FOR(b, d) sum += scratch[p * d + b] * axes[q * d + b];
        S[p * d + q] = S[q * d + p] = sum;
    }
}

void pyem_constrain(const pyem_form *f, const double *n, double *S, double *frame, int rounds) {
    ptrdiff_t k = f->k, d = f->d, sharing = f->equal_orientation ? k : 1;
    ptrdiff_t groups = f->shape == PYEM_MATRIX ? k / sharing : 0;
    double *volumes = frame, *shapes = volumes + k, *axes = shapes + k * d;
    double *scratch = axes + groups * d * d, cost = DBL_MAX;
#define TURN(g) turn(sharing, d, n + (g), volumes + (g), shapes + (g) * d, S + (g) * d * d, \
                     axes + (g) * d * d)
    if (!volumes[0]) { /* Start from the eigenvectors of a sum that no symmetry can blur. */
        FOR(j, k) volumes[j] = 1 / (1 + (double)j / 8);
        FOR(j, k) FOR(a, d) shapes[j * d + a] = 1 / (1 + (double)a);
        FOR(g, groups) FOR(a, d) axes[(g * d + a) * d + a] = 1;
        FOR(g, groups) FOR(sweep, 30) if (TURN(g) < 1e-6) break;
    } else if (groups) {
        FOR(j, k) to_axes(d, axes + j / sharing * d * d, S + j * d * d, scratch);
    }
    FOR(round, rounds) {
        FOR(g, groups) TURN(g);
        double before = cost;
        cost = scale(f, n, S, groups ? d + 1 : 1, volumes, shapes);
        if (!(before - cost > 1e-15)) break;
    }

    if (!groups) FOR(j, k) FOR(a, d) S[j * d + a] = volumes[j] * shapes[j * d + a];
    else FOR(j, k) {
        double *C = memset(S + j * d * d, 0, (size_t)(d * d) * sizeof(double));
        FOR(p, d) {
            const double *axis = axes + (j / sharing * d + p) * d;
            FOR(a, d) FOR(b, d) C[a * d + b] += volumes[j] * shapes[j * d + p] * (axis[a] * axis[b]);
        }
    }
}
