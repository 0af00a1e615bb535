/* Missing cells. With P a component's precision matrix, o a point's observed coordinates
   and m its missing ones, x_m given x_o is Gaussian with

       covariance C = inverse(P_mm),   mean mu_m - C P_mo (x_o - mu_o).

   Put that mean in the holes, and the ordinary pass is exact but for two terms:
   ln p(x_o) = ln p(filled x) + 1/2 ln det(2 pi C), and the second moments gain C.
   Points differ in their holes, so here a vector's lanes are components. */

/* Components WIDTH at a time. Component j is lane j % WIDTH of team j / WIDTH. */
typedef struct {
    vec *mean;        /* d */
    vec *P, *spread;  /* d x d, or d without correlations. The spread is SUM r C. */
    vec *fills;       /* for each hole, its conditional mean */
    vec *log_volumes; /* for each point, 1/2 ln det(2 pi C) */
} team;

typedef struct {
    ptrdiff_t d, k, entries; /* entries: of one P */
    ptrdiff_t width;         /* of P's rows, so P_ab is at a * width + b. 0 without correlations. */
    ptrdiff_t count;         /* holes in this block, listed point by point */
    int32_t *point, *column; /* for each hole */
    team first;              /* Each of its arrays is followed by the next team's. */
    vec *C, *pull;           /* scratch */
} holes;

INLINE team team_of(const holes *h, ptrdiff_t j) {
    team t = h->first;
    ptrdiff_t before = j / WIDTH;
    return (team){t.mean + before * h->d, t.P + before * h->entries, t.spread + before * h->entries,
                  t.fills + before * BLOCK * h->d, t.log_volumes + before * BLOCK};
}

static void form_teams(const holes *h, const double *means, const double *precisions) {
    FOR(j, (h->k + WIDTH - 1) / WIDTH * WIDTH) { /* Spare lanes repeat the first components. */
        team t = team_of(h, j);
        FOR(a, h->d) t.mean[a][j % WIDTH] = means[j % h->k * h->d + a];
        FOR(e, h->entries) t.P[e][j % WIDTH] = precisions[j % h->k * h->entries + e];
        if (j % WIDTH == 0) FOR(e, h->entries) t.spread[e] = splat(0);
    }
}

/* h->C = inverse(P_mm) by Gauss-Jordan, for m columns. Returns 1/2 ln det(2 pi C). */
INLINE vec conditional_covariance(const holes *h, team t, const int32_t *column, ptrdiff_t m) {
    vec *C = h->C, log_volume = splat(0);
    FOR(p, m) FOR(q, m) C[p * m + q] = t.P[column[p] * h->width + column[q]];
    FOR(p, m) {
        vec pivot = C[p * m + p], reciprocal = 1 / pivot;
        log_volume += 0.5 * (LN_2PI - vec_log(pivot));
        C[p * m + p] = splat(1);
        FOR(q, m) C[p * m + q] *= reciprocal;
        FOR(s, m) if (s != p) {
            vec factor = C[s * m + p];
            C[s * m + p] = splat(0);
            FOR(q, m) C[s * m + q] -= factor * C[p * m + q];
        }
    }
    return log_volume;
}

/* The E-step for m holes of one point, from hole c on, and the team of component j. */
INLINE void expect_group(const holes *h, const row *x, ptrdiff_t j, ptrdiff_t c, ptrdiff_t m) {
    team t = team_of(h, j);
    const int32_t *column = h->column + c, i = h->point[c];
    t.log_volumes[i] += conditional_covariance(h, t, column, m);
    FOR(p, m) { /* pull = P_mo (x_o - mu_o). A hole is NaN, which is above nothing. */
        vec pull = splat(0), least = splat(-DBL_MAX);
        FOR(b, h->width) pull += t.P[column[p] * h->width + b] *
                                 if_above(splat(x[b].at[i]), least, x[b].at[i] - t.mean[b], splat(0));
        h->pull[p] = pull;
    }
    FOR(p, m) t.fills[c + p] = t.mean[column[p]];
    FOR(p, m) FOR(q, m) t.fills[c + p] -= h->C[p * m + q] * h->pull[q];
}

/* The M-step for the same: spread += r C, in its lower triangle. */
INLINE void spread_group(const holes *h, const row *shares, ptrdiff_t j, ptrdiff_t c, ptrdiff_t m) {
    team t = team_of(h, j);
    const int32_t *column = h->column + c;
    vec r = splat(0);
    EACH(l, WIDTH) if (j + l < h->k) r[l] = shares[j + l].at[h->point[c]];
    conditional_covariance(h, t, column, m);
    FOR(p, m) FOR(q, p + 1) t.spread[column[p] * h->width + column[q]] += r * h->C[p * m + q];
}

/* Takes a step for each team, and each group of holes that depend on each other: a point's, or
   without correlations just one. Most have one or two, and with a constant m the loops vanish. */
#define GROUPS(step, h, block)                                                              \
    for (ptrdiff_t c = 0, m = 1; c < h->count; c += m, m = 1) {                             \
        while (h->width && c + m < h->count && h->point[c + m] == h->point[c]) m++;         \
        for (ptrdiff_t j = 0; j < h->k; j += WIDTH)                                         \
            m == 1 ? step(h, block, j, c, 1) : m == 2 ? step(h, block, j, c, 2)             \
                                                      : step(h, block, j, c, m);            \
    }

static void expect_holes(holes *h, const row *x, ptrdiff_t n) {
    ptrdiff_t count = 0, d = h->d;
    FOR(i, n) FOR(a, d) { /* no branch: it would be mispredicted at every hole */
        h->point[count] = (int32_t)i, h->column[count] = (int32_t)a;
        count += x[a].at[i] != x[a].at[i];
    }
    h->count = count;
    for (ptrdiff_t j = 0; j < h->k; j += WIDTH) FOR(i, n) team_of(h, j).log_volumes[i] = splat(0);
    GROUPS(expect_group, h, x)
}

static void add_spread(const holes *h, const row *shares) { GROUPS(spread_group, h, shares) }

/* Completes the block as component j expects it. */
static void fill_holes(const holes *h, ptrdiff_t j, row *x) {
    FOR(c, h->count) x[h->column[c]].at[h->point[c]] = team_of(h, j).fills[c][j % WIDTH];
}

static void impute(const holes *h, const row *posteriors, const double *box, double *out) {
    FOR(c, h->count) {
        ptrdiff_t a = h->column[c], i = h->point[c];
        double mean = box ? posteriors[h->k].at[i] * (box[a] + box[h->d + a]) / 2 : 0;
        FOR(j, h->k) mean += posteriors[j].at[i] * team_of(h, j).fills[c][j % WIDTH];
        out[i * h->d + a] = mean;
    }
}
