/* The arithmetic on one block of points, where a pass spends nearly all its time.

   A block is stored transposed, with a `row` for each coordinate. So a vector's lanes are points,
   and every formula reads as it would for one point. `span` is the number of vectors in use in
   each row, and is a multiple of 4.

   A tile is a small patch of results, such as 4 coordinates by 4 vectors of points, that stays in
   registers while it is computed. Each number that is loaded then serves several results. The
   functions whose first argument is `size` are inlined with that as a constant. */
#pragma once
#include "vector.h"

#define BLOCK 128 /* points. With so few, the E-step and the sums both find them in the cache. */

/* One number for each point of a block. The padding keeps rows out of each other's cache sets. */
typedef union {
    vec v[(BLOCK + 8) / WIDTH];
    double at[BLOCK + 8];
} row;

/* The coordinates in a tile: as many as the registers hold. */
#if WIDTH == 8 || defined(__aarch64__)
#define TILE 4
#else
#define TILE 3
#endif

#define WITH_SIZE(constant, call)                                                                  \
    {                                                                                              \
        enum { size = constant };                                                                  \
        call;                                                                                      \
    }

/* Makes `call` for a = 0, TILE, 2 TILE, ... below d. Within it, `size` is the number of coordinates
   in that tile, which is less than TILE only in the last. */
#define TILES(a, d, call)                                                                          \
    for (ptrdiff_t a = 0; a < (d); a += TILE)                                                      \
        do {                                                                                       \
            if ((d) - a >= TILE)                                                                   \
                WITH_SIZE(TILE, call)                                                              \
            else if ((d) - a == 1)                                                                 \
                WITH_SIZE(1, call)                                                                 \
            else if ((d) - a == 2)                                                                 \
                WITH_SIZE(2, call)                                                                 \
            else                                                                                   \
                WITH_SIZE(3, call)                                                                 \
    } while (0)

/* ---- Reading points ---- */

/* Reads a float of `size` bytes. Arrays that came over a network are seldom aligned. */
INLINE double read_cell(ptrdiff_t size, const char *cell) {
    union {
        float narrow;
        double wide;
    } number;
    memcpy(&number, cell, (size_t)size);
    return size == sizeof(float) ? number.narrow : number.wide;
}

/* Reads WIDTH adjacent floats of `size` bytes each. */
INLINE vec read_adjacent(ptrdiff_t size, const char *cells) {
    if (size == sizeof(float)) {
        float narrow __attribute__((vector_size(4 * WIDTH)));
        memcpy(&narrow, cells, sizeof narrow);
        return __builtin_convertvector(narrow, vec);
    }
    return load(cells);
}

/* Fills the d rows of x from the n points at `data`, whose cells have `size` bytes. */
INLINE void read_points(ptrdiff_t size, const pyem_points *points, const char *data, ptrdiff_t n,
                        row *x) {
    ptrdiff_t down = points->row_stride, across = points->column_stride, d = points->d;
    ptrdiff_t in_whole_vectors = n - n % WIDTH;
    if (down == size) { /* Fortran order is transposed already. */
        FOR (a, d)
            FOR (t, n / WIDTH) {
                const char *cells = data + a * across + t * WIDTH * size;
                PREFETCH(cells, BLOCK * size);
                x[a].v[t] = read_adjacent(size, cells);
            }
    } else if (across == size && d >= WIDTH) { /* C order is transposed a square at a time. */
        FOR (t, n / WIDTH)
            for (ptrdiff_t next = 0; next < d; next += WIDTH) {
                ptrdiff_t a = next + WIDTH > d ? d - WIDTH : next; /* The last square overlaps. */
                const char *cells = data + t * WIDTH * down;
                vec square[WIDTH];
                UNROLL (l, WIDTH) {
                    PREFETCH(cells, (WIDTH + l) * down + a * size);
                    square[l] = read_adjacent(size, cells + l * down + a * size);
                }
                transpose(square);
                UNROLL (l, WIDTH)
                    x[a + l].v[t] = square[l];
            }
    } else {
        FOR (t, n / WIDTH)
            FOR (a, d)
                UNROLL (l, WIDTH)
                    x[a].at[t * WIDTH + l] =
                        read_cell(size, data + (t * WIDTH + l) * down + a * across);
    }
    for (ptrdiff_t i = in_whole_vectors; i < n; i++)
        FOR (a, d)
            x[a].at[i] = read_cell(size, data + i * down + a * across);
}

/* Asks the cache for a share of the next block: columns a to a + size in Fortran order, or as many
   bytes in C order. Component j of k asks for every k-th cache line of those, which spreads the
   waiting for memory evenly over the arithmetic. */
INLINE void prefetch_share(const pyem_points *block, ptrdiff_t a, int size, ptrdiff_t j,
                           ptrdiff_t k) {
    ptrdiff_t bytes = BLOCK * (block->single ? 4 : 8);
    ptrdiff_t apart = block->column_stride > 8 ? block->column_stride : bytes;
    for (ptrdiff_t byte = 64 * j; byte < bytes; byte += 64 * k)
        UNROLL (p, size)
            PREFETCH(block->data, (a + p) * apart + byte);
}

/* ---- Densities ---- */

/* Writes offset - 1/2 SUM_a (x_a - mean_a)^2 precision_a, in a row of `out` for each of `size`
   components. Each has d means, d precisions and an offset. A sphere reads only its first
   precision. */
INLINE void log_gaussian_diagonal(int size, int spherical, const row *x, ptrdiff_t span,
                                  ptrdiff_t d, const double *mean, const double *precision,
                                  const double *offset, row *out) {
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec sum[4][4];
        UNROLL (p, size)
            UNROLL (u, 4)
                sum[p][u] = splat(0);
        FOR (a, d)
            UNROLL (p, size)
                UNROLL (u, 4) {
                    vec r = x[a].v[t + u] - mean[p * d + a];
                    sum[p][u] += spherical ? r * r : r * precision[p * d + a] * r;
                }
        UNROLL (p, size)
            UNROLL (u, 4)
                out[p].v[t + u] =
                    offset[p] - (spherical ? 0.5 * precision[p * d] : 0.5) * sum[p][u];
    }
}

/* Solves L z = x - mean by forward substitution, for coordinates a to a + size of vectors t to
   t + 4. The earlier coordinates of z must be known. `reciprocal` is 1 over L's diagonal, and the
   four vectors of `squares` gain the squares of the new coordinates. */
INLINE void solve_tile(int size, ptrdiff_t a, ptrdiff_t t, const row *x, ptrdiff_t d,
                       const double *mean, const double *L, const double *reciprocal, row *z,
                       vec *squares) {
    vec r[4][4];
    UNROLL (p, size)
        UNROLL (u, 4)
            r[p][u] = x[a + p].v[t + u] - mean[a + p];
    FOR (b, a)
        UNROLL (u, 4)
            UNROLL (p, size)
                r[p][u] -= L[(a + p) * d + b] * z[b].v[t + u];
    UNROLL (p, size)
        UNROLL (u, 4) {
            UNROLL (q, p)
                r[p][u] -= L[(a + p) * d + a + q] * r[q][u];
            r[p][u] *= reciprocal[a + p];
            z[a + p].v[t + u] = r[p][u];
            squares[u] += r[p][u] * r[p][u];
        }
}

/* Solves L z = x - mean, and writes offset - |z|^2 / 2 to `out`. |z| is the Mahalanobis distance,
   and z is called the whitened point. */
static inline void log_gaussian_matrix(const row *x, ptrdiff_t span, ptrdiff_t d,
                                       const double *mean, const double *L,
                                       const double *reciprocal, double offset, row *z, row *out) {
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec squares[4];
        UNROLL (u, 4)
            squares[u] = splat(0);
        TILES(a, d, solve_tile(size, a, t, x, d, mean, L, reciprocal, z, squares));
        UNROLL (u, 4)
            out->v[t + u] = offset - 0.5 * squares[u];
    }
}

/* ---- Moments ---- */

/* What `moments_tile` does towards the second moments, where r = x - centre and w is the weight. */
enum {
    ADD_SQUARES,  /* It adds SUM w r^2 to second[a * step]. A sphere's step is 0. */
    KEEP_FACTORS, /* It writes r to `residual` and w r to `weighted`, for `add_products`. */
    ADD_WEIGHTED  /* It adds w r to `weighted`. */
};

/* Adds SUM w (x - centre) to `first`, for coordinates a to a + size, and does what `mode` says. */
INLINE void moments_tile(int size, int mode, ptrdiff_t a, const row *x, ptrdiff_t span,
                         const row *w, const double *centre, double *first, double *second,
                         ptrdiff_t step, row *residual, row *weighted) {
    vec sum[4], squares[4], c[4];
    UNROLL (p, size) {
        sum[p] = splat(0);
        squares[p] = splat(0);
        c[p] = splat(centre[a + p]);
    }
    FOR (t, span) {
        vec weight = w->v[t];
        UNROLL (p, size) {
            vec r = x[a + p].v[t] - c[p];
            vec wr = weight * r;
            sum[p] += wr;
            if (mode == ADD_SQUARES)
                squares[p] += wr * r;
            if (mode == KEEP_FACTORS) {
                residual[a + p].v[t] = r;
                weighted[a + p].v[t] = wr;
            }
            if (mode == ADD_WEIGHTED)
                weighted[a + p].v[t] += wr;
        }
    }
    UNROLL (p, size)
        first[a + p] += sum_lanes(sum[p]);
    if (mode == ADD_SQUARES && step)
        UNROLL (p, size)
            second[a + p] += sum_lanes(squares[p]);
    if (mode == ADD_SQUARES && !step) {
        UNROLL (p, size - 1)
            squares[0] += squares[p + 1];
        *second += sum_lanes(squares[0]);
    }
}

/* Adds the sums of products of `size` rows of `left` with TILE rows of `right` to a patch of a
   d x d matrix. A patch on the diagonal gets only its lower triangle. */
INLINE void products_tile(int size, int on_diagonal, const row *left, const row *right,
                          ptrdiff_t span, double *out, ptrdiff_t d) {
    vec sum[4][4];
    UNROLL (p, size)
        UNROLL (q, TILE)
            sum[p][q] = splat(0);
    FOR (t, span)
        UNROLL (p, size)
            UNROLL (q, TILE)
                if (!on_diagonal || q <= p)
                    sum[p][q] += left[p].v[t] * right[q].v[t];
    UNROLL (p, size)
        UNROLL (q, TILE)
            if (!on_diagonal || q <= p)
                out[p * d + q] += sum_lanes(sum[p][q]);
}

/* Does the work of `add_products` for rows a to a + size of `out`. */
INLINE void products_strip(int size, ptrdiff_t a, const row *left, const row *right, ptrdiff_t span,
                           double *out, ptrdiff_t d) {
    for (ptrdiff_t b = 0; b < a; b += TILE)
        products_tile(size, 0, left + a, right + b, span, out + a * d + b, d);
    products_tile(size, 1, left + a, right + a, span, out + a * d + a, d);
}

/* Adds the sum over the points of left right' to the lower triangle of a d x d matrix. */
static inline void add_products(const row *left, const row *right, ptrdiff_t span, ptrdiff_t d,
                                double *out) {
    TILES(a, d, products_strip(size, a, left, right, span, out, d));
}
