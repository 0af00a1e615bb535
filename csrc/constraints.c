/* The M-step for covariances that are equal in only some respects (Celeux and Govaert, 1995).

   A covariance is decomposed as volume x axes' x diag(shape) x axes. The volume is a number, the
   shape is d numbers whose product is 1, and the rows of `axes` are orthonormal. A structure may
   ask for equal volumes, equal shapes or equal axes, which it calls orientations. Given the free
   estimates S_j, from n_j points each, the M-step must minimise

       SUM_j n_j (ln det(covariance_j) + tr(inverse(covariance_j) S_j)).

   Most of these structures have no closed form for that. But each of the three parts has a best
   value given the other two, so they are improved in turn. The search goes on from the last
   M-step's decomposition, and so even one round of it cannot lower the likelihood. */
#include "packed.h"
#include "vector.h"

typedef struct {
    const pyem_structure *structure;
    const double *counts; /* k */
    double extra_count;   /* what a prior adds to each */
    double *S;            /* k estimates. Matrices are kept in the coordinates of their axes. */
    double *volumes;      /* k */
    double *shapes;       /* k x d */
    double *axes;         /* d x d for each orientation */
    double *scratch;      /* d x d, if there are axes */
} search;

/* Returns the number of distinct sets of axes. Diagonal covariances have none. */
static ptrdiff_t orientation_count(const pyem_structure *s) {
    if (s->shape != PYEM_MATRIX)
        return 0;
    return s->equal_orientation ? 1 : s->k;
}

/* A packed mixture's decomposition is the last four arrays of a `search`, end to end. */
ptrdiff_t pyem_decomposition_size(const pyem_structure *s) {
    if (!has_equalities(s))
        return 0;
    ptrdiff_t matrices = s->shape == PYEM_MATRIX ? orientation_count(s) + 1 : 0;
    return s->k + s->k * s->d + matrices * s->d * s->d;
}

/* Returns n_j. It is never 0, so that an empty component's parts are still defined. */
static double count_of(const search *e, ptrdiff_t j) {
    return e->counts[j] + e->extra_count + 1e-100;
}

static double *axes_of(const search *e, ptrdiff_t j) {
    ptrdiff_t d = e->structure->d;
    return e->axes + (e->structure->equal_orientation ? 0 : j * d * d);
}

/* Returns component j's estimated variance along its a-th axis, but never 0. */
static double variance_along(const search *e, ptrdiff_t j, ptrdiff_t a) {
    const pyem_structure *s = e->structure;
    double variance = e->S[j * covariance_size(s) + a * diagonal_step(s)];
    return variance > 1e-300 ? variance : 1e-300;
}

/* ---- Orientations ---- */

typedef struct {
    double cosine, sine;
} rotation;

/* Returns the best rotation of axes p and q, which `count` components share from `first` on.
   Turning them through an angle t changes the cost by -(x cos 2t + y sin 2t), plus a constant. So
   the best 2t is the angle of (x, y), and the half-angle formulas give t. */
static rotation best_rotation(const search *e, ptrdiff_t first, ptrdiff_t count, ptrdiff_t p,
                              ptrdiff_t q) {
    ptrdiff_t d = e->structure->d;
    double x = 0, y = 0;
    for (ptrdiff_t j = first; j < first + count; j++) {
        const double *S = e->S + j * d * d, *shape = e->shapes + j * d;
        double weight = count_of(e, j) / e->volumes[j] * (1 / shape[q] - 1 / shape[p]);
        x += weight * (S[p * d + p] - S[q * d + q]) / 2;
        y += weight * S[p * d + q];
    }
    double size = fabs(x) + fabs(y); /* Dividing by this keeps the squares in range. */
    x /= size;
    y /= size;
    double length = sqrt(x * x + y * y);
    if (!(length > 0))
        return (rotation){1, 0};
    /* The larger of the two comes from a formula that does not cancel, and gives the smaller. */
    double larger = sqrt((1 + fabs(x) / length) / 2);
    double smaller = y / length / (2 * larger);
    return x < 0 ? (rotation){smaller, larger} : (rotation){larger, smaller};
}

/* Rotates rows p and q of a d x d matrix. */
static void rotate_rows(double *matrix, ptrdiff_t d, ptrdiff_t p, ptrdiff_t q, rotation r) {
    FOR (a, d) {
        double u = matrix[p * d + a], v = matrix[q * d + a];
        matrix[p * d + a] = r.cosine * u + r.sine * v;
        matrix[q * d + a] = r.cosine * v - r.sine * u;
    }
}

/* Rotates both the rows and the columns p and q of a symmetric matrix. */
static void rotate_symmetric(double *S, ptrdiff_t d, ptrdiff_t p, ptrdiff_t q, rotation r) {
    rotate_rows(S, d, p, q, r);
    /* Only the four entries where those rows and columns cross need turning a second time. */
    double pp = r.cosine * S[p * d + p] + r.sine * S[p * d + q];
    double pq = r.cosine * S[p * d + q] - r.sine * S[p * d + p];
    double qq = r.cosine * S[q * d + q] - r.sine * S[q * d + p];
    S[p * d + p] = pp;
    S[p * d + q] = pq;
    S[q * d + p] = pq;
    S[q * d + q] = qq;
    FOR (a, d) {
        S[a * d + p] = S[p * d + a];
        S[a * d + q] = S[q * d + a];
    }
}

/* Gives each pair of axes in one orientation its best rotation. For a single component, this is a
   sweep of Jacobi's method for eigenvectors. Returns the largest sine that it turned through. */
static double improve_orientation(const search *e, ptrdiff_t orientation) {
    ptrdiff_t d = e->structure->d;
    ptrdiff_t sharing = e->structure->equal_orientation ? e->structure->k : 1;
    double largest_sine = 0;
    FOR (q, d)
        FOR (p, q) {
            rotation r = best_rotation(e, orientation, sharing, p, q);
            rotate_rows(axes_of(e, orientation), d, p, q, r);
            FOR (j, sharing)
                rotate_symmetric(e->S + (orientation + j) * d * d, d, p, q, r);
            if (fabs(r.sine) > largest_sine)
                largest_sine = fabs(r.sine);
        }
    return largest_sine;
}

/* ---- Shapes and volumes ---- */

/* Divides d numbers by their geometric mean, so that their product is 1. */
static void normalise_shape(double *shape, ptrdiff_t d) {
    double mean_log = log_product(shape, d, 1) / (double)d;
    double at_most_one = vec_exp(splat(-fabs(mean_log)))[0]; /* vec_exp takes no positive x. */
    double geometric_mean = mean_log > 0 ? 1 / at_most_one : at_most_one;
    FOR (a, d)
        shape[a] /= geometric_mean;
}

/* A component's own shape is its variances along the axes. A shared shape is the sum of those over
   the components, each weighted by n_j / volume_j. */
static void improve_shapes(const search *e) {
    ptrdiff_t k = e->structure->k, d = e->structure->d;
    if (e->structure->equal_shape) {
        clear(e->shapes, d);
        FOR (j, k)
            FOR (a, d)
                e->shapes[a] += variance_along(e, j, a) * (count_of(e, j) / e->volumes[j]);
        normalise_shape(e->shapes, d);
        for (ptrdiff_t j = 1; j < k; j++)
            copy(e->shapes + j * d, e->shapes, d);
        return;
    }
    FOR (j, k) {
        FOR (a, d)
            e->shapes[j * d + a] = variance_along(e, j, a);
        normalise_shape(e->shapes + j * d, d);
    }
}

/* A component's own volume is the mean of variance / shape over its axes. A shared volume is the
   mean of those over the points. Returns the mean of ln volume over the points, which is all of the
   cost that can still vary once the volumes are at their best. */
static double improve_volumes(const search *e) {
    ptrdiff_t k = e->structure->k, d = e->structure->d;
    double points = 0, pooled = 0, cost = 0;
    FOR (j, k) {
        e->volumes[j] = 0;
        FOR (a, d)
            e->volumes[j] += variance_along(e, j, a) / e->shapes[j * d + a] / (double)d;
        points += count_of(e, j);
        pooled += count_of(e, j) * e->volumes[j];
    }
    FOR (j, k) {
        if (e->structure->equal_volume)
            e->volumes[j] = pooled / points;
        cost += count_of(e, j) * ln(e->volumes[j]);
    }
    return cost / points;
}

/* ---- The search ---- */

/* Makes a first decomposition, with the axes near the eigenvectors of a weighted sum of the
   estimates. Its volumes and shapes are all different, so that no symmetry in the data can leave
   the best rotation undefined, and so that every component's axes go from longest to shortest. */
static void start_afresh(const search *e) {
    ptrdiff_t k = e->structure->k, d = e->structure->d;
    FOR (j, k) {
        e->volumes[j] = 1 / (1 + (double)j / 8);
        FOR (a, d)
            e->shapes[j * d + a] = 1 / (1 + (double)a);
    }
    FOR (orientation, orientation_count(e->structure)) {
        FOR (a, d)
            axes_of(e, orientation)[a * d + a] = 1;
        double largest_sine = 1;
        for (int sweep = 0; sweep < 30 && largest_sine >= 1e-6; sweep++)
            largest_sine = improve_orientation(e, orientation);
    }
}

/* Makes a matrix exactly symmetric, by copying its lower triangle. */
static void mirror(double *matrix, ptrdiff_t d) {
    FOR (a, d)
        FOR (b, a)
            matrix[b * d + a] = matrix[a * d + b];
}

/* Replaces each estimate S by axes S axes', which is S in the coordinates of its axes. */
static void express_along_axes(const search *e) {
    ptrdiff_t d = e->structure->d;
    FOR (j, e->structure->k) {
        double *S = e->S + j * d * d;
        pyem_multiply(d, axes_of(e, j), S, 0, e->scratch);
        pyem_multiply(d, e->scratch, axes_of(e, j), 0, S);
        mirror(S, d);
    }
}

/* Replaces each estimate by the covariance that the decomposition describes. */
static void compose_covariances(const search *e) {
    ptrdiff_t d = e->structure->d;
    FOR (j, e->structure->k) {
        const double *shape = e->shapes + j * d;
        if (e->structure->shape != PYEM_MATRIX) {
            FOR (a, d)
                e->S[j * d + a] = e->volumes[j] * shape[a];
            continue;
        }
        /* The covariance is R R', where each column of R is an axis times its sigma. */
        FOR (p, d) {
            double sigma = sqrt(e->volumes[j] * shape[p]);
            FOR (a, d)
                e->scratch[a * d + p] = sigma * axes_of(e, j)[p * d + a];
        }
        pyem_multiply(d, e->scratch, e->scratch, 0, e->S + j * d * d);
    }
}

/* Replaces a mixture's covariances, which are free estimates from `counts` + `extra_count` points,
   by the likeliest that keep the structure's equalities. It searches for up to `rounds`, from the
   mixture's decomposition or, if that is zeros, afresh. It leaves the new decomposition there. */
void pyem_equalise(const pyem_structure *s, const double *counts, double extra_count, parts mixture,
                   int rounds) {
    search e = {s, counts, extra_count, .S = mixture.covariances, .volumes = mixture.decomposition};
    e.shapes = e.volumes + s->k;
    e.axes = e.shapes + s->k * s->d;
    e.scratch = e.axes + orientation_count(s) * s->d * s->d;

    if (e.volumes[0] == 0)
        start_afresh(&e);
    else if (s->shape == PYEM_MATRIX)
        express_along_axes(&e);
    double cost = DBL_MAX;
    FOR (round, rounds) {
        double before = cost;
        FOR (orientation, orientation_count(s))
            improve_orientation(&e, orientation);
        improve_shapes(&e);
        cost = improve_volumes(&e);
        if (!(before - cost > 1e-15))
            break;
    }
    compose_covariances(&e);
}
