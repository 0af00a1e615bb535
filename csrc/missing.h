/* Missing cells. With P a component's precision matrix, o a point's observed coordinates
   and m its missing ones, x_m given x_o is Gaussian with

       covariance C = inverse(P_mm),   mean mu_m - C P_mo (x_o - mu_o).

   Put that mean in the holes, and the ordinary pass is exact but for two terms:
   ln p(x_o) = ln p(filled x) + 1/2 ln det(2 pi C), and the second moments gain C.
   Points differ in their holes, so here a vector's lanes are components. */

typedef struct {
    ptrdiff_t d, k, across; /* across: the vectors that k components take */
    ptrdiff_t stride;       /* between entries of `precisions` */
    int matrix;
    const double *precisions;
    ptrdiff_t count;         /* holes in this block, listed point by point */
    int32_t *point, *column; /* count */
    lanes *means;            /* d x across */
    lanes *fills;            /* count x across: the conditional means */
    lanes *log_volumes;      /* BLOCK x across: 1/2 ln det(2 pi C) */
    lanes *spread;           /* d x d x across, or d x across: SUM r C */
    vec *C, *pull;           /* scratch */
} holes;

#define LANE(array, index, j) (array)[(index) * h->across + (j) / WIDTH].at[(j) % WIDTH]

static void find_holes(holes *h, const row *x, ptrdiff_t n) {
    ptrdiff_t count = 0;
    FOR(i, n) FOR(a, h->d) { /* no branch: it would be mispredicted at every hole */
        h->point[count] = (int32_t)i, h->column[count] = (int32_t)a;
        count += x[a].at[i] != x[a].at[i];
    }
    h->count = count;
}

/* How many holes, from `first` on, depend on each other: a point's, or without
   correlations just the one. */
INLINE ptrdiff_t group_size(const holes *h, ptrdiff_t first) {
    ptrdiff_t end = first + 1;
    while (h->matrix && end < h->count && h->point[end] == h->point[first]) end++;
    return end - first;
}

INLINE ptrdiff_t entry(const holes *h, ptrdiff_t a, ptrdiff_t b) {
    return h->matrix ? a * h->d + b : a;
}

INLINE vec precision(const holes *h, ptrdiff_t a, ptrdiff_t b, ptrdiff_t v) {
    return load(h->precisions + entry(h, a, b) * h->stride + v * WIDTH);
}

/* h->C = inverse(P_mm) by Gauss-Jordan. Adds 1/2 ln det(2 pi C) to any *log_volume. */
INLINE void conditional_covariance(const holes *h, const int32_t *column, ptrdiff_t m,
                                   ptrdiff_t v, vec *log_volume) {
    vec *C = h->C;
    FOR(p, m) FOR(q, m) C[p * m + q] = precision(h, column[p], column[q], v);
    FOR(p, m) {
        vec pivot = C[p * m + p], reciprocal = 1 / pivot;
        if (log_volume) *log_volume += 0.5 * (LN_2PI - vec_log(pivot));
        C[p * m + p] = splat(1);
        FOR(q, m) C[p * m + q] *= reciprocal;
        FOR(s, m) if (s != p) {
            vec factor = C[s * m + p];
            C[s * m + p] = splat(0);
            FOR(q, m) C[s * m + q] -= factor * C[p * m + q];
        }
    }
}

INLINE void expect_group(holes *h, const row *x, ptrdiff_t first, ptrdiff_t m) {
    const int32_t *column = h->column + first;
    ptrdiff_t i = h->point[first];
    FOR(v, h->across) {
        conditional_covariance(h, column, m, v, &h->log_volumes[i * h->across + v].v);
        FOR(p, m) {
            vec pull = splat(0);
            if (h->matrix) FOR(b, h->d) {
                vec cell = splat(x[b].at[i]), r = cell - h->means[b * h->across + v].v;
                pull += precision(h, column[p], b, v) *
                        if_above(cell, splat(-DBL_MAX), r, splat(0));
            }
            h->pull[p] = pull;
        }
        FOR(p, m) {
            vec fill = h->means[column[p] * h->across + v].v;
            FOR(q, m) fill -= h->C[p * m + q] * h->pull[q];
            h->fills[(first + p) * h->across + v].v = fill;
        }
    }
}

INLINE void spread_group(holes *h, const row *shares, ptrdiff_t first, ptrdiff_t m) {
    const int32_t *column = h->column + first;
    FOR(v, h->across) {
        lanes share;
        EACH(l, WIDTH) {
            ptrdiff_t j = v * WIDTH + l;
            share.at[l] = j < h->k ? shares[j].at[h->point[first]] : 0;
        }
        conditional_covariance(h, column, m, v, NULL);
        FOR(p, m) FOR(q, p + 1)
            h->spread[entry(h, column[p], column[q]) * h->across + v].v +=
                share.v * h->C[p * m + q];
    }
}

/* Most groups have one or two holes, and with a constant size their loops vanish. */
#define GROUPS(h, step, block)                                                         \
    for (ptrdiff_t first = 0, m; first < (h)->count; first += m) {                     \
        m = group_size(h, first);                                                      \
        if (m == 1) step(h, block, first, 1);                                          \
        else if (m == 2) step(h, block, first, 2);                                     \
        else step(h, block, first, m);                                                 \
    }

static void expect_holes(holes *h, const row *x, ptrdiff_t n) {
    find_holes(h, x, n);
    memset(h->log_volumes, 0, (size_t)(n * h->across) * sizeof(lanes));
    GROUPS(h, expect_group, x)
}

static void add_spread(holes *h, const row *shares) { GROUPS(h, spread_group, shares) }

/* Completes the block as component j expects it. */
static void fill_holes(const holes *h, ptrdiff_t j, row *x) {
    FOR(c, h->count) x[h->column[c]].at[h->point[c]] = LANE(h->fills, c, j);
}

static void impute(const holes *h, const row *posteriors, const double *box, double *out) {
    FOR(c, h->count) {
        ptrdiff_t a = h->column[c];
        double mean = box ? posteriors[h->k].at[h->point[c]] * (box[a] + box[h->d + a]) / 2 : 0;
        FOR(j, h->k) mean += posteriors[j].at[h->point[c]] * LANE(h->fills, c, j);
        out[h->point[c] * h->d + a] = mean;
    }
}
