/* One pass over the points: the E-step, and the sums that the M-step needs.

   The points are taken a block at a time. For each block the pass computes the terms
   ln p(x|j) P(j), normalises them into responsibilities, and adds the block's moments to the sums
   while it is still in the cache. So no n x k array is written unless it is asked for.
   `pyem_pass`, at the end, has the outline, and tiles.h has the arithmetic. */
#include "missing.h"
#include "tiles.h"

typedef struct {
    pyem_mixture mixture;
    pyem_request request;
    ptrdiff_t d, k;
    ptrdiff_t all;        /* the number of components, counting any noise */
    ptrdiff_t scale_step; /* from one component's scale to the next: 0 if they are tied */
    int matrix;           /* whether the components have correlations */
    int whiten_once;      /* whether one whitening serves all the components: see `whiten_means` */

    /* These are computed once for the pass. */
    double *offsets;        /* k: ln P(j), less the log of the Gaussian's normaliser */
    double *reciprocals;    /* k x d: 1 over the variances, or over the factors' diagonals */
    double *whitened_means; /* k x d, if `whiten_once` */
    double *ones;           /* k x d: the precisions that go with those */

    /* These describe the current block. */
    ptrdiff_t n, span; /* its points, and the vectors that hold them */
    row *x;            /* d rows: the points */
    row *weight;       /* each point's weight */
    row *terms;        /* `all` rows: ln p(x|j) P(j), then P(j|x), then that times the weight */
    row *top;          /* each point's largest term, and then its ln p(x) */
    row *label;        /* whose term that is */
    row *normaliser;   /* what turns a point's exponentials into responsibilities */
    row *z, *weighted; /* d rows of scratch each, if there are correlations */
    double *residual;  /* d of scratch */
    char *added;       /* k: whether `add_sparse_moments` has dealt with the component */
    pyem_points next;  /* the points from the next block on, to prefetch */
    missing_cells missing;

    /* These point into the request's sums. */
    double *counts, *first, *second, *total_weight;
} pass;

/* ---- Setting up ---- */

/* Points the pass's arrays at aligned pieces of `memory`, and returns the bytes that they take.
   If `memory` is NULL, it only measures. */
static size_t lay_out(pass *s, char *memory) {
    size_t used = 0;
    missing_cells *missing = &s->missing;
    ptrdiff_t d = s->d, k = s->k, d_if_matrix = s->matrix ? d : 0;
    ptrdiff_t groups = (k + WIDTH - 1) / WIDTH;
#define TAKE(array, count)                                                                         \
    array = memory ? (void *)(memory + used) : NULL;                                               \
    used += ((size_t)(count) * sizeof *array + 63) / 64 * 64
    TAKE(s->x, d);
    TAKE(s->z, d_if_matrix);
    TAKE(s->weighted, d_if_matrix);
    TAKE(s->terms, s->all);
    TAKE(s->added, k);
    TAKE(s->top, 1);
    TAKE(s->label, 1);
    TAKE(s->normaliser, 1);
    TAKE(s->weight, 1);
    TAKE(s->offsets, k);
    TAKE(s->reciprocals, k * d);
    TAKE(s->residual, d);
    TAKE(s->whitened_means, k * d_if_matrix);
    TAKE(s->ones, k * d_if_matrix);
    if (!s->request.precisions)
        return used;
    TAKE(missing->point, BLOCK * d + 1);
    TAKE(missing->column, BLOCK * d + 1);
    TAKE(missing->first.mean, groups * d);
    TAKE(missing->first.log_volumes, groups * BLOCK);
    TAKE(missing->first.P, groups * missing->entries);
    TAKE(missing->first.extra_second, groups * missing->entries);
    TAKE(missing->first.fills, groups * BLOCK * d);
    TAKE(missing->pull, d);
    TAKE(missing->C, missing->entries);
    return used;
}

/* Transposes n points, from the one numbered `start`, into the rows of x. */
static void read_block(const pyem_points *points, ptrdiff_t start, ptrdiff_t n, row *x) {
    const char *data = points->data + start * points->row_stride;
    if (points->single)
        read_points(sizeof(float), points, data, n, x);
    else
        read_points(sizeof(double), points, data, n, x);
}

/* Makes the points from `start` on the current block, each with a weight of 1. The spare lanes of
   a last, short block get a harmless point, the first mean, with a weight of 0. */
static void load_block(pass *s, const pyem_points *points, ptrdiff_t start) {
    s->n = points->n - start < BLOCK ? points->n - start : BLOCK;
    s->span = (s->n + 4 * WIDTH - 1) / (4 * WIDTH) * 4;
    read_block(points, start, s->n, s->x);
    FOR (t, s->span)
        s->weight->v[t] = splat(1);
    for (ptrdiff_t i = s->n; i < s->span * WIDTH; i++)
        s->weight->at[i] = 0;
    FOR (a, s->d)
        for (ptrdiff_t i = s->n; i < s->span * WIDTH; i++)
            s->x[a].at[i] = s->mixture.means[a];
}

/* Whitens the block about the first component's mean, into z. `top` gets -|z|^2 / 2. */
static void whiten(pass *s) {
    log_gaussian_matrix(s->x, s->span, s->d, s->mixture.means, s->mixture.scales, s->reciprocals, 0,
                        s->z, s->top);
}

/* With a tied matrix, each point can be whitened once rather than k times, and the components are
   then unit spheres about their whitened means. This computes those means. It returns 0 if they
   are over some 1,400 sigmas apart, where subtracting them would lose too many digits. */
static int whiten_means(pass *s) {
    ptrdiff_t size = sizeof(double);
    pyem_points means = {(const char *)s->mixture.means, s->k, s->d, s->d * size, size, 0};
    for (ptrdiff_t start = 0; start < s->k; start += BLOCK) {
        load_block(s, &means, start);
        whiten(s);
        FOR (j, s->n) {
            if (!(s->top->at[j] > -1e6))
                return 0;
            FOR (a, s->d)
                s->whitened_means[(start + j) * s->d + a] = s->z[a].at[j];
            s->ones[(start + j) * s->d] = 1;
        }
    }
    return 1;
}

/* Returns tr(inverse(covariance_j) D), for the quantisation variances D. */
static double quantisation_penalty(const pass *s, ptrdiff_t j) {
    int spherical = s->mixture.shape == PYEM_SPHERICAL;
    ptrdiff_t own = s->mixture.tied ? 0 : j;
    double trace = 0;
    FOR (a, s->d)
        trace += s->request.quantisation[a] /
                 s->request.conditional_variances[spherical ? own : own * s->d + a];
    return trace;
}

/* Computes what is the same for every block. */
static void prepare(pass *s) {
    const pyem_mixture *m = &s->mixture;
    const pyem_request *r = &s->request;
    ptrdiff_t d = s->d, diagonal_step = s->matrix ? d + 1 : m->shape == PYEM_DIAGONAL;
    FOR (j, s->k) {
        const double *scale = m->scales + j * s->scale_step;
        FOR (a, d)
            s->reciprocals[j * d + a] = 1 / scale[a * diagonal_step];
        double log_determinant = log_product(scale, d, diagonal_step) * (s->matrix ? 2 : 1);
        s->offsets[j] = ln(m->weights[j]) - 0.5 * (log_determinant + (double)d * LN_2PI);
        if (r->quantisation)
            s->offsets[j] -= 0.5 * quantisation_penalty(s, j);
    }
    if (r->precisions)
        fill_lanes(&s->missing, m, r->precisions);
    /* A caller asks for other centres to regain digits, which whitening once would lose again. */
    int about_means = !r->centres || r->centres == m->means;
    if (s->matrix && m->tied && s->k > 1 && !r->precisions && !r->given && about_means)
        s->whiten_once = whiten_means(s);
}

/* ---- The E-step ---- */

/* Writes the noise component's term. Its density is uniform in the box, over the columns that a
   point has. Outside the box it falls a millionfold, and then as 1 / distance^2 in each column, so
   that far points still get densities that rank them. */
static void log_noise(const pass *s, row *out) {
    const double *low = s->mixture.box, *high = low + s->d;
    row *tail = s->top; /* what the log-density loses for distance */
    double weight = 1;
    FOR (j, s->k)
        weight -= s->mixture.weights[j];
    vec zero = splat(0), log_weight = splat(ln(weight > DBL_MIN ? weight : DBL_MIN));
    FOR (t, s->span) {
        out->v[t] = log_weight;
        tail->v[t] = zero;
    }
    FOR (a, s->d) {
        double width = high[a] - low[a], log_uniform = -ln(width);
        FOR (t, s->span) {
            vec x = s->x[a].v[t];
            /* A NaN adds nothing if it is a missing cell. Otherwise it spreads to the term. */
            vec if_nan = s->request.precisions ? zero : x;
            out->v[t] += if_above(x, splat(-DBL_MAX), splat(log_uniform), if_nan);
            vec beyond = if_above(x, splat(high[a]), x - high[a], low[a] - x);
            beyond = if_above(beyond, zero, beyond * ((double)s->d / width), zero);
            if (sum_lanes(beyond) > 0) /* An infinite cell must stay so, but vec_log is finite. */
                tail->v[t] += if_above(beyond, splat(1e300), beyond, 2 * vec_log(1 + beyond));
        }
    }
    FOR (t, s->span)
        out->v[t] -= if_above(tail->v[t], zero, tail->v[t] + LN_MILLION, zero);
}

/* Writes the terms of `size` components, from j on, that have no correlations. A tied matrix has
   none once the block is whitened. */
INLINE void log_uncorrelated(int size, const pass *s, ptrdiff_t j) {
    const row *x = s->whiten_once ? s->z : s->x;
    const double *mean = (s->whiten_once ? s->whitened_means : s->mixture.means) + j * s->d;
    const double *precision = (s->whiten_once ? s->ones : s->reciprocals) + j * s->d;
    const double *offset = s->offsets + j;
    if (s->mixture.shape == PYEM_DIAGONAL)
        log_gaussian_diagonal(size, 0, x, s->span, s->d, mean, precision, offset, s->terms + j);
    else
        log_gaussian_diagonal(size, 1, x, s->span, s->d, mean, precision, offset, s->terms + j);
}

/* Writes ln p(x|j) P(j) to `terms`, for every component. */
static void log_joint(pass *s) {
    enum { TOGETHER = TILE == 4 ? 4 : 2 }; /* as many components as the registers hold */
    const pyem_mixture *m = &s->mixture;
    missing_cells *missing = &s->missing;
    ptrdiff_t d = s->d, j = 0;
    int correlated = s->matrix && !s->whiten_once;
    if (m->box)
        log_noise(s, s->terms + s->k);
    if (s->request.precisions)
        expect_missing(missing, s->x, s->n);
    if (s->whiten_once)
        whiten(s);
    if (!correlated && !missing->count)
        for (; j + TOGETHER <= s->k; j += TOGETHER)
            log_uncorrelated(TOGETHER, s, j);
    for (; j < s->k; j++) {
        fill_missing(missing, j, s->x);
        if (correlated)
            log_gaussian_matrix(s->x, s->span, d, m->means + j * d, m->scales + j * s->scale_step,
                                s->reciprocals + j * d, s->offsets[j], s->z, s->terms + j);
        else
            log_uncorrelated(1, s, j);
        if (missing->count)
            FOR (i, s->n)
                s->terms[j].at[i] += group_of(missing, j).log_volumes[i][j % WIDTH];
    }
}

/* Gives the lowest possible term to each component that a point's label rules out. */
static void apply_labels(pass *s, ptrdiff_t start) {
    FOR (i, s->n) {
        const int64_t *range = s->request.allowed + 2 * (start + i);
        if (range[0] > 0 || range[1] < s->all)
            FOR (j, s->all)
                if (j < range[0] || j >= range[1])
                    s->terms[j].at[i] = -DBL_MAX;
    }
}

/* Writes each point's largest term to `top`, and its component to `label`. Returns PYEM_DONE, or
   the first point of the block that has no finite term. */
static ptrdiff_t find_top(pass *s) {
    vec without_term = splat(0);
    for (ptrdiff_t t = 0; t < s->span; t += 4) {
        vec top[4], label[4];
        UNROLL (u, 4) {
            top[u] = splat(-DBL_MAX);
            label[u] = splat(0);
        }
        FOR (j, s->all)
            UNROLL (u, 4) {
                vec term = s->terms[j].v[t + u];
                label[u] = if_above(term, top[u], splat((double)j), label[u]);
                top[u] = if_above(term, top[u], term, top[u]);
            }
        UNROLL (u, 4) {
            s->top->v[t + u] = top[u];
            s->label->v[t + u] = label[u];
            without_term += if_above(top[u], splat(-DBL_MAX), splat(0), splat(1));
        }
    }
    if (sum_lanes(without_term) > 0)
        FOR (i, s->n)
            if (s->top->at[i] == -DBL_MAX)
                return i;
    return PYEM_DONE;
}

/* Applies Bayes' rule, which leaves P(j|x) in `terms` and ln p(x) in `top`. Each point's largest
   term is subtracted before the exponentials are taken, so that they cannot all round to 0. */
static void normalise(pass *s) {
    row *terms = s->terms, *top = s->top, *normaliser = s->normaliser;
    ptrdiff_t span = s->span, k = s->all;
    if (s->request.hard) {
        memset(terms, 0, (size_t)k * sizeof(row));
        FOR (i, s->n)
            terms[(ptrdiff_t)s->label->at[i]].at[i] = 1;
        return;
    }
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec sum[4];
        UNROLL (u, 4)
            sum[u] = splat(DBL_MIN); /* A spare lane may have no term at all. */
        FOR (j, k)
            UNROLL (u, 4) {
                vec scaled = vec_exp(terms[j].v[t + u] - top->v[t + u]);
                terms[j].v[t + u] = scaled;
                sum[u] += scaled;
            }
        UNROLL (u, 4) {
            normaliser->v[t + u] = 1 / sum[u];
            top->v[t + u] += vec_log(sum[u]);
        }
    }
    if (s->request.centres || s->request.responsibilities || s->request.imputed)
        FOR (j, k)
            FOR (t, span)
                terms[j].v[t] *= normaliser->v[t];
}

/* Copies `terms` to an array that has a row for each point of the block. */
static void store_terms(const pass *s, double *out) {
    FOR (i, s->n)
        FOR (j, s->all)
            out[i * s->all + j] = s->terms[j].at[i];
}

/* Does the E-step for the block, which begins at point `start`, and writes the outputs that the
   request asks for. Returns PYEM_DONE, or the first point of the block that has no density. */
static ptrdiff_t e_step(pass *s, ptrdiff_t start) {
    const pyem_request *r = &s->request;
    log_joint(s);
    if (r->allowed)
        apply_labels(s, start);
    if (r->log_joint) {
        store_terms(s, r->log_joint + start * s->all);
        return PYEM_DONE;
    }
    ptrdiff_t status = find_top(s);
    if (status != PYEM_DONE)
        return status;
    if (r->labels)
        FOR (i, s->n)
            r->labels[start + i] = s->label->at[i] < (double)s->k ? (int64_t)s->label->at[i] : -1;
    if (r->sums || r->responsibilities || r->log_density || r->imputed)
        normalise(s);
    if (r->responsibilities)
        store_terms(s, r->responsibilities + start * s->all);
    if (r->log_density)
        memcpy(r->log_density + start, s->top, (size_t)s->n * sizeof(double));
    if (r->imputed)
        impute(&s->missing, s->terms, s->mixture.box, r->imputed + start * s->d);
    if (r->sums) {
        vec log_likelihood = splat(0);
        FOR (t, s->span)
            log_likelihood += s->weight->v[t] * s->top->v[t];
        r->sums[0] += sum_lanes(log_likelihood);
    }
    return PYEM_DONE;
}

/* ---- The sums ---- */

/* Adds point i of the block to component j's moments. */
INLINE void add_point(pass *s, ptrdiff_t j, ptrdiff_t i) {
    ptrdiff_t d = s->d;
    double *restrict r = s->residual;
    double *restrict first = s->first + j * d;
    double *restrict second = s->second + j * s->scale_step;
    double w = s->terms[j].at[i];
    FOR (a, d)
        r[a] = s->x[a].at[i] - s->request.centres[j * d + a];
    FOR (a, d)
        first[a] += w * r[a];
    if (s->matrix) {
        FOR (a, d)
            FOR (b, a + 1)
                second[a * d + b] += w * r[a] * r[b];
    } else if (s->mixture.shape == PYEM_DIAGONAL) {
        FOR (a, d)
            second[a] += w * r[a] * r[a];
    } else {
        *second += w * dot(r, r, d);
    }
}

/* With many components, most responsibilities are negligible. If only a few of component j's are
   not, this adds those points one by one, and returns 1. */
static int add_sparse_moments(pass *s, ptrdiff_t j) {
    enum { MOST_POINTS = 96 / WIDTH }; /* With more, the whole block's vectors are as quick. */
    vec least = splat(s->request.negligible * s->mixture.weights[j]);
    bits counted = {0}; /* In each lane, bit t says whether that point of vector t counts. */
    FOR (t, s->span)
        counted |= (bits)(s->terms[j].v[t] > least * s->weight->v[t]) & (uint64_t)1 << t;
    int count = 0;
    UNROLL (l, WIDTH)
        count += __builtin_popcountll(counted[l]);
    if (count > MOST_POINTS)
        return 0;
    FOR (l, WIDTH) /* Each turn of the inner loop takes the lowest bit, and then clears it. */
        for (uint64_t left = counted[l]; left; left &= left - 1)
            add_point(s, j, __builtin_ctzll(left) * WIDTH + l);
    return 1;
}

/* Does one tile of `add_columns`, and meanwhile prefetches its share of the next block. */
INLINE void add_tile(int size, int mode, pass *s, ptrdiff_t j, ptrdiff_t a) {
    prefetch_share(&s->next, a, size, j, s->k);
    moments_tile(size, mode, a, s->x, s->span, s->terms + j, s->request.centres + j * s->d,
                 s->first + j * s->d, s->second + j * s->scale_step,
                 s->mixture.shape == PYEM_DIAGONAL, s->z, s->weighted);
}

/* Adds the block to component j's moments, in `count` columns from `from` on.

   A tied matrix needs only the total SUM_j r_j (x - c_j)(x - c_j)'. With `whiten_once`, that takes
   one product of vectors rather than k, because it equals (SUM_j r_j (x - c_j)) (x - c_0)' less a
   term that `finish` computes from the first moments. */
static void add_columns(pass *s, ptrdiff_t j, ptrdiff_t from, ptrdiff_t count) {
    if (!s->matrix)
        TILES(a, count, add_tile(size, ADD_SQUARES, s, j, from + a));
    else if (s->whiten_once && j > 0)
        TILES(a, count, add_tile(size, ADD_WEIGHTED, s, j, from + a));
    else
        TILES(a, count, add_tile(size, KEEP_FACTORS, s, j, from + a));
    if (s->matrix && (!s->whiten_once || j == s->k - 1))
        add_products(s->weighted, s->z, s->span, s->d, s->second + j * s->scale_step);
}

/* Adds the block to every component's count and moments. */
static void add_moments(pass *s) {
    enum { PANEL = 24 }; /* So many columns of a block stay in the first cache. */
    ptrdiff_t d = s->d, span = s->span;
    int may_skip = s->request.negligible && !s->whiten_once && !s->missing.count;
    FOR (j, s->k) {
        vec count = splat(0);
        FOR (t, span) {
            s->terms[j].v[t] *= s->weight->v[t];
            count += s->terms[j].v[t];
        }
        s->counts[j] += sum_lanes(count);
        s->added[j] = may_skip ? add_sparse_moments(s, j) : 0;
    }
    /* Where columns can be summed apart, all the components take one panel before the next. */
    ptrdiff_t panel = s->matrix || s->missing.count ? d : PANEL;
    for (ptrdiff_t from = 0; from < d; from += panel)
        FOR (j, s->k)
            if (!s->added[j]) {
                fill_missing(&s->missing, j, s->x);
                add_columns(s, j, from, d - from < panel ? d - from : panel);
            }
    add_conditional_covariances(&s->missing, s->terms);
    if (s->mixture.box)
        FOR (t, span)
            *s->total_weight += sum_lanes(s->weight->v[t]);
}

/* Completes the second moments after the last block. It applies the terms that `add_columns` and
   missing.h left for now, and copies each matrix's lower triangle to its upper. */
static void finish(pass *s) {
    const missing_cells *missing = &s->missing;
    const double *centres = s->request.centres;
    ptrdiff_t d = s->d;
    FOR (j, s->k) {
        double *second = s->second + j * s->scale_step;
        if (s->whiten_once)
            FOR (a, d)
                FOR (b, a + 1)
                    second[a * d + b] -= s->first[j * d + a] * (centres[j * d + b] - centres[b]);
        if (s->request.precisions)
            FOR (e, missing->entries)
                second[s->mixture.shape == PYEM_SPHERICAL ? 0 : e] +=
                    group_of(missing, j).extra_second[e][j % WIDTH];
        if (s->matrix && (!s->mixture.tied || j == s->k - 1))
            FOR (a, d)
                FOR (b, a)
                    second[b * d + a] = second[a * d + b];
    }
}

/* ---- The whole pass ---- */

/* Returns a pass that has its sizes and its sums, but no working memory yet. */
static pass new_pass(const pyem_points *points, const pyem_mixture *mixture,
                     const pyem_request *request) {
    ptrdiff_t d = points->d, k = mixture->k;
    int matrix = mixture->shape == PYEM_MATRIX;
    ptrdiff_t entries = matrix ? d * d : d;
    ptrdiff_t scale_size = mixture->shape == PYEM_SPHERICAL ? 1 : entries;
    pass s = {
        .mixture = *mixture,
        .request = *request,
        .d = d,
        .k = k,
        .all = mixture->box ? k + 1 : k,
        .scale_step = mixture->tied ? 0 : scale_size,
        .matrix = matrix,
        .next = *points,
        .missing = {.d = d, .k = k, .entries = entries, .width = matrix ? d : 0},
    };
    if (request->centres) {
        s.counts = request->sums + 1;
        s.first = s.counts + k;
        s.second = s.first + k * d;
        s.total_weight = s.second + (k - 1) * s.scale_step + scale_size;
    }
    return s;
}

ptrdiff_t pyem_pass(const pyem_points *points, const pyem_mixture *mixture,
                    const pyem_request *request) {
    pass s = new_pass(points, mixture, request);
    char *memory = malloc(lay_out(&s, NULL) + 64);
    if (!memory)
        return PYEM_NO_MEMORY;
    lay_out(&s, ALIGNED(memory));
    prepare(&s);

    for (ptrdiff_t start = 0; start < points->n; start += BLOCK) {
        load_block(&s, points, start);
        s.next.data = points->data + (start + s.n - 1) * points->row_stride;
        if (request->point_weights)
            memcpy(s.weight, request->point_weights + start, (size_t)s.n * sizeof(double));
        if (request->given) {
            memset(s.terms, 0, (size_t)s.k * sizeof(row));
            read_block(request->given, start, s.n, s.terms);
        } else {
            ptrdiff_t status = e_step(&s, start);
            if (status != PYEM_DONE) {
                free(memory);
                return start + status;
            }
        }
        if (request->centres)
            add_moments(&s);
    }
    if (request->centres)
        finish(&s);
    free(memory);
    return PYEM_DONE;
}
