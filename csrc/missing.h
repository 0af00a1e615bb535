/* Missing cells. With P a component's precision matrix, o a point's observed coordinates
   and m its missing ones, x_m given x_o is Gaussian with

       covariance C = inverse(P_mm),   mean mu_m - C P_mo (x_o - mu_o).

   Put that mean in the missing cells, and the ordinary pass is exact but for two terms:
   ln p(x_o) = ln p(filled x) + 1/2 ln det(2 pi C), and the second moments gain C.

   Elsewhere a vector's lanes are points. But points differ in which cells they miss, so here the
   lanes are components: component j is lane j % WIDTH of group j / WIDTH. */
#pragma once
#include "tiles.h"

/* The arrays of one group of WIDTH components. */
typedef struct {
    vec *mean;         /* d */
    vec *P;            /* d x d, or d without correlations */
    vec *extra_second; /* in the shape of P: SUM r C, which the second moments will gain */
    vec *fills;        /* for each missing cell of the block, its conditional mean */
    vec *log_volumes;  /* for each point of the block, 1/2 ln det(2 pi C) */
} lane_group;

typedef struct {
    ptrdiff_t d, k;
    ptrdiff_t entries; /* in one P */
    ptrdiff_t width;   /* P_ab is at a * width + b, so this is 0 without correlations. */
    ptrdiff_t count;   /* of the missing cells in this block, which are listed point by point */
    int32_t *point, *column; /* for each missing cell */
    lane_group first;        /* Each of its arrays is followed by the next group's. */
    vec *C, *pull;           /* scratch */
} missing_cells;

/* Returns the group that component j is in. */
INLINE lane_group group_of(const missing_cells *cells, ptrdiff_t j) {
    lane_group first = cells->first;
    ptrdiff_t before = j / WIDTH;
    return (lane_group){
        first.mean + before * cells->d,
        first.P + before * cells->entries,
        first.extra_second + before * cells->entries,
        first.fills + before * BLOCK * cells->d,
        first.log_volumes + before * BLOCK,
    };
}

/* Copies each component's mean and precision into its lane. Spare lanes repeat the first
   components, so that their arithmetic stays finite. */
static void fill_lanes(const missing_cells *cells, const pyem_mixture *mixture,
                       const double *precisions) {
    int spherical = mixture->shape == PYEM_SPHERICAL;
    ptrdiff_t size = spherical ? 1 : cells->entries;
    FOR (lane, (cells->k + WIDTH - 1) / WIDTH * WIDTH) {
        lane_group group = group_of(cells, lane);
        ptrdiff_t j = lane % cells->k;
        const double *precision = precisions + (mixture->tied ? 0 : j * size);
        FOR (a, cells->d)
            group.mean[a][lane % WIDTH] = mixture->means[j * cells->d + a];
        FOR (e, cells->entries)
            group.P[e][lane % WIDTH] = precision[spherical ? 0 : e];
        if (lane % WIDTH == 0)
            FOR (e, cells->entries)
                group.extra_second[e] = splat(0);
    }
}

/* Writes inverse(P_mm) to cells->C, for the m columns listed, by Gauss-Jordan elimination. Returns
   1/2 ln det(2 pi C). */
INLINE vec conditional_covariance(const missing_cells *cells, lane_group group,
                                  const int32_t *column, ptrdiff_t m) {
    vec *C = cells->C, log_volume = splat(0);
    FOR (p, m)
        FOR (q, m)
            C[p * m + q] = group.P[column[p] * cells->width + column[q]];
    FOR (p, m) {
        vec pivot = C[p * m + p], reciprocal = 1 / pivot;
        log_volume += 0.5 * (LN_2PI - vec_log(pivot));
        C[p * m + p] = splat(1);
        FOR (q, m)
            C[p * m + q] *= reciprocal;
        FOR (s, m)
            if (s != p) {
                vec factor = C[s * m + p];
                C[s * m + p] = splat(0);
                FOR (q, m)
                    C[s * m + q] -= factor * C[p * m + q];
            }
    }
    return log_volume;
}

/* The E-step for m missing cells of one point, from cell c on, and for the group of component j. */
INLINE void expect_cells(const missing_cells *cells, const row *x, ptrdiff_t j, ptrdiff_t c,
                         ptrdiff_t m) {
    lane_group group = group_of(cells, j);
    const int32_t *column = cells->column + c, i = cells->point[c];
    group.log_volumes[i] += conditional_covariance(cells, group, column, m);
    FOR (p, m) { /* pull = P_mo (x_o - mu_o). A missing cell is NaN, which is above nothing. */
        vec pull = splat(0), least = splat(-DBL_MAX);
        FOR (b, cells->width)
            pull += group.P[column[p] * cells->width + b] *
                    if_above(splat(x[b].at[i]), least, x[b].at[i] - group.mean[b], splat(0));
        cells->pull[p] = pull;
    }
    FOR (p, m) {
        group.fills[c + p] = group.mean[column[p]];
        FOR (q, m)
            group.fills[c + p] -= cells->C[p * m + q] * cells->pull[q];
    }
}

/* The M-step's share for the same cells: adds r C to the lower triangle of `extra_second`. */
INLINE void add_covariance(const missing_cells *cells, const row *responsibilities, ptrdiff_t j,
                           ptrdiff_t c, ptrdiff_t m) {
    lane_group group = group_of(cells, j);
    const int32_t *column = cells->column + c;
    vec r = splat(0);
    UNROLL (l, WIDTH)
        if (j + l < cells->k)
            r[l] = responsibilities[j + l].at[cells->point[c]];
    conditional_covariance(cells, group, column, m);
    FOR (p, m)
        FOR (q, p + 1)
            group.extra_second[column[p] * cells->width + column[q]] += r * cells->C[p * m + q];
}

/* Returns how many missing cells, from cell c on, depend on each other. Those are all of one
   point's, or without correlations just the one. */
INLINE ptrdiff_t dependent_cells(const missing_cells *cells, ptrdiff_t c) {
    ptrdiff_t m = 1;
    while (cells->width && c + m < cells->count && cells->point[c + m] == cells->point[c])
        m++;
    return m;
}

/* Calls `step` for each set of dependent cells and each group of components. Most sets have one or
   two cells, and where m is a constant the compiler removes the loops over it. */
#define FOR_DEPENDENT_CELLS(step, cells, block)                                                    \
    for (ptrdiff_t c = 0, m; c < cells->count; c += m) {                                           \
        m = dependent_cells(cells, c);                                                             \
        for (ptrdiff_t j = 0; j < cells->k; j += WIDTH) {                                          \
            if (m == 1)                                                                            \
                step(cells, block, j, c, 1);                                                       \
            else if (m == 2)                                                                       \
                step(cells, block, j, c, 2);                                                       \
            else                                                                                   \
                step(cells, block, j, c, m);                                                       \
        }                                                                                          \
    }

/* Lists the missing cells in a block of n points, and computes their fills and log-volumes. */
static void expect_missing(missing_cells *cells, const row *x, ptrdiff_t n) {
    ptrdiff_t count = 0, d = cells->d;
    FOR (i, n)
        FOR (a, d) {
            /* Every cell is written, and only a NaN is kept. A branch would be mispredicted. */
            cells->point[count] = (int32_t)i;
            cells->column[count] = (int32_t)a;
            count += x[a].at[i] != x[a].at[i];
        }
    cells->count = count;
    for (ptrdiff_t j = 0; j < cells->k; j += WIDTH)
        FOR (i, n)
            group_of(cells, j).log_volumes[i] = splat(0);
    FOR_DEPENDENT_CELLS(expect_cells, cells, x)
}

/* Adds up r C for the block, given a row of weighted responsibilities for each component. */
static void add_conditional_covariances(const missing_cells *cells, const row *responsibilities) {
    FOR_DEPENDENT_CELLS(add_covariance, cells, responsibilities)
}

/* Fills the block's missing cells with their conditional means under component j. */
static void fill_missing(const missing_cells *cells, ptrdiff_t j, row *x) {
    FOR (c, cells->count)
        x[cells->column[c]].at[cells->point[c]] = group_of(cells, j).fills[c][j % WIDTH];
}

/* Writes each missing cell's conditional mean under the whole mixture to `out`, which has d numbers
   for each point of the block. Under noise, that mean is the middle of the box. */
static void impute(const missing_cells *cells, const row *responsibilities, const double *box,
                   double *out) {
    FOR (c, cells->count) {
        ptrdiff_t a = cells->column[c], i = cells->point[c];
        double mean = box ? responsibilities[cells->k].at[i] * (box[a] + box[cells->d + a]) / 2 : 0;
        FOR (j, cells->k)
            mean += responsibilities[j].at[i] * group_of(cells, j).fills[c][j % WIDTH];
        out[i * cells->d + a] = mean;
    }
}
