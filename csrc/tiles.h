/* The arithmetic on one block of points. A block is stored transposed, a `row` for each
   coordinate, so that a vector's lanes are points and every formula reads as for one point.
   `span` is the number of vectors in use in each row, a multiple of 4. */

#define BLOCK 128

/* The padding keeps the rows of a block from competing for the same cache sets. */
typedef union {
    vec v[(BLOCK + 8) / WIDTH];
    double at[BLOCK + 8];
} row;

INLINE double read_cell(ptrdiff_t size, const char *cell) {
    union { float narrow; double wide; } number;
    memcpy(&number, cell, (size_t)size); /* Arrays off a network are seldom aligned. */
    return size == sizeof(float) ? number.narrow : number.wide;
}

INLINE vec read_adjacent(ptrdiff_t size, const char *cells) {
    if (size == sizeof(float)) {
        float narrow __attribute__((vector_size(4 * WIDTH)));
        memcpy(&narrow, cells, sizeof narrow);
        return __builtin_convertvector(narrow, vec);
    }
    return load(cells);
}

/* Fills a block from n points, whose cells have `size` bytes. */
INLINE void read_points(ptrdiff_t size, const pyem_points *points, const char *data,
                        ptrdiff_t n, row *x) {
    ptrdiff_t down = points->row_stride, across = points->column_stride, d = points->d;
    ptrdiff_t done = n - n % WIDTH;
    if (down == size) { /* Fortran order is transposed already. */
        FOR(a, d) FOR(t, n / WIDTH) {
            const char *cells = data + a * across + t * WIDTH * size;
            PREFETCH(cells, BLOCK * size);
            x[a].v[t] = read_adjacent(size, cells);
        }
    } else if (across == size && d >= WIDTH) {
        FOR(t, n / WIDTH) for (ptrdiff_t next = 0; next < d; next += WIDTH) {
            ptrdiff_t a = next + WIDTH > d ? d - WIDTH : next; /* The last square overlaps. */
            const char *cells = data + t * WIDTH * down;
            vec square[WIDTH];
            EACH(l, WIDTH) {
                PREFETCH(cells, (WIDTH + l) * down + a * size);
                square[l] = read_adjacent(size, cells + l * down + a * size);
            }
            transpose(square);
            EACH(l, WIDTH) x[a + l].v[t] = square[l];
        }
    } else {
        FOR(t, n / WIDTH) FOR(a, d) EACH(l, WIDTH)
            x[a].at[t * WIDTH + l] = read_cell(size, data + (t * WIDTH + l) * down + a * across);
    }
    for (ptrdiff_t i = done; i < n; i++)
        FOR(a, d) x[a].at[i] = read_cell(size, data + i * down + a * across);
}

/* Asks the cache for a block's columns a .. a + size, or as many bytes of its rows: only for
   every k-th line of them, from the j-th. */
INLINE void fetch(const pyem_points *block, ptrdiff_t a, int size, ptrdiff_t j, ptrdiff_t k) {
    ptrdiff_t bytes = BLOCK * (block->single ? 4 : 8);
    ptrdiff_t apart = block->column_stride > 8 ? block->column_stride : bytes;
    for (ptrdiff_t byte = 64 * j; byte < bytes; byte += 64 * k)
        EACH(p, size) PREFETCH(block->data, (a + p) * apart + byte);
}

/* Coordinates handled at once: as many as the registers hold. */
#if WIDTH == 8 || defined(__aarch64__)
#define TILE 4
#else
#define TILE 3
#endif

/* Run `call` for a = 0, TILE, ... below d, with `size` a constant so that its loops unroll. */
#define TILES(a, d, call)                                                              \
    for (ptrdiff_t a = 0; a < (d); a += TILE) {                                        \
        if ((d) - a >= TILE) { enum { size = TILE }; call; }                           \
        else if ((d) - a == 1) { enum { size = 1 }; call; }                            \
        else if ((d) - a == 2) { enum { size = 2 }; call; }                            \
        else { enum { size = 3 }; call; }                                              \
    }

/* For `size` components, out = offset - 1/2 SUM_a (x_a - mean_a)^2 precision_a. A sphere reads
   only its first precision. Each coordinate is loaded once for all the components. */
INLINE void log_gaussian_diagonal(int size, int spherical, const row *x, ptrdiff_t span,
                                  ptrdiff_t d, const double *mean, const double *precision,
                                  const double *offset, row *out) {
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec sum[4][4];
        EACH(p, size) EACH(u, 4) sum[p][u] = splat(0);
        FOR(a, d) EACH(p, size) EACH(u, 4) {
            vec r = x[a].v[t + u] - mean[p * d + a];
            sum[p][u] += spherical ? r * r : r * precision[p * d + a] * r;
        }
        EACH(p, size) EACH(u, 4)
            out[p].v[t + u] = offset[p] - (spherical ? 0.5 * precision[p * d] : 0.5) * sum[p][u];
    }
}

/* Forward substitution for coordinates a .. a + size of vectors t .. t + 4. */
INLINE void solve_tile(int size, ptrdiff_t a, ptrdiff_t t, const row *x, ptrdiff_t d,
                       const double *mean, const double *L, const double *reciprocal,
                       row *z, vec *norm) {
    vec r[4][4];
    EACH(p, size) EACH(u, 4) r[p][u] = x[a + p].v[t + u] - mean[a + p];
    FOR(b, a) EACH(u, 4) EACH(p, size) r[p][u] -= L[(a + p) * d + b] * z[b].v[t + u];
    EACH(p, size) EACH(u, 4) {
        EACH(q, p) r[p][u] -= L[(a + p) * d + a + q] * r[q][u];
        z[a + p].v[t + u] = r[p][u] *= reciprocal[a + p];
        norm[u] += r[p][u] * r[p][u];
    }
}

/* Solves L z = x - mean; out = offset - 1/2 |z|^2. `reciprocal` is 1 / L's diagonal. */
static void log_gaussian_matrix(const row *x, ptrdiff_t span, ptrdiff_t d,
                                const double *mean, const double *L,
                                const double *reciprocal, double offset, row *z, row *out) {
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec norm[4];
        EACH(u, 4) norm[u] = splat(0);
        TILES(a, d, solve_tile(size, a, t, x, d, mean, L, reciprocal, z, norm))
        EACH(u, 4) out->v[t + u] = offset - 0.5 * norm[u];
    }
}

enum { SQUARES, KEEP_BOTH, ADD_WEIGHTED };

/* first += SUM w r, for r = x - centre. Then, by `mode`: second[a * step] += SUM w r^2;
   or r and w r are kept for add_products; or w r is added to what is kept. */
INLINE void moments_tile(int mode, int size, ptrdiff_t a, const row *x, ptrdiff_t span,
                         const row *w, const double *centre, double *first, double *second,
                         ptrdiff_t step, row *residual, row *weighted) {
    vec sum[4], squares[4], c[4];
    EACH(p, size) sum[p] = squares[p] = splat(0), c[p] = splat(centre[a + p]);
    FOR(t, span) {
        vec weight = w->v[t];
        EACH(p, size) {
            vec r = x[a + p].v[t] - c[p], wr = weight * r;
            sum[p] += wr;
            if (mode == SQUARES) squares[p] += wr * r;
            if (mode == KEEP_BOTH) residual[a + p].v[t] = r, weighted[a + p].v[t] = wr;
            if (mode == ADD_WEIGHTED) weighted[a + p].v[t] += wr;
        }
    }
    EACH(p, size) first[a + p] += sum_lanes(sum[p]);
    if (mode == SQUARES && step) EACH(p, size) second[a + p] += sum_lanes(squares[p]);
    if (mode == SQUARES && !step) {
        EACH(p, size - 1) squares[0] += squares[p + 1];
        *second += sum_lanes(squares[0]);
    }
}

INLINE void products_tile(int size, int on_diagonal, const row *left, const row *right,
                          ptrdiff_t span, double *out, ptrdiff_t d) {
    vec sum[4][4];
    EACH(p, size) EACH(q, TILE) sum[p][q] = splat(0);
    FOR(t, span) EACH(p, size) EACH(q, TILE)
        if (!on_diagonal || q <= p) sum[p][q] += left[p].v[t] * right[q].v[t];
    EACH(p, size) EACH(q, TILE)
        if (!on_diagonal || q <= p) out[p * d + q] += sum_lanes(sum[p][q]);
}

INLINE void products_strip(int size, ptrdiff_t a, const row *left, const row *right,
                           ptrdiff_t span, double *out, ptrdiff_t d) {
    for (ptrdiff_t b = 0; b < a; b += TILE)
        products_tile(size, 0, left + a, right + b, span, out + a * d + b, d);
    products_tile(size, 1, left + a, right + a, span, out + a * d + a, d);
}

/* The lower triangle of out += SUM left right'. */
static void add_products(const row *left, const row *right, ptrdiff_t span, ptrdiff_t d,
                         double *out) {
    TILES(a, d, products_strip(size, a, left, right, span, out, d))
}
