/* One pass over points: the E-step and the M-step's sums, a block at a time while it is in
   the cache. */
#include "vector.h"

#include "tiles.h"

#include "cholesky.h"
#include "missing.h"

typedef struct {
    pyem_mixture mixture;
    pyem_request request;
    ptrdiff_t d, k, all; /* all: the components, with any noise */
    ptrdiff_t n, span;   /* the points in this block, and the vectors that they take */
    ptrdiff_t scale_step; /* from one component's scale to the next */
    int matrix;          /* the components have correlations */
    int shared;          /* whiten the block once for all components: see share_whitening */
    row *x, *z, *weighted; /* d rows each: the block, and two for scratch */
    row *terms;          /* a row each: ln p(x|j) P(j), then P(j|x), then times the point's weight */
    row *top, *label, *total, *weight;
    double *offsets;     /* k: ln P(j) less the log of the normaliser */
    double *reciprocals; /* k x d: of the variances, or of the factors' diagonals */
    double *whitened;    /* k x d: the means, when `shared` */
    double *ones;        /* k x d: their precisions */
    double *residual;    /* d: one point, less a centre */
    double *counts, *first, *second, *total_weight;
    char *added;         /* k: whether add_few has taken this block's moments */
    pyem_points next;    /* from the next block on */
    holes holes;
} pass;

/* Points the pass's arrays at aligned pieces of `memory`, and returns the bytes that they take.
   With no memory yet, it only measures. */
static size_t lay_out(pass *s, char *memory) {
    size_t used = 0;
    holes *h = &s->holes;
    ptrdiff_t d = s->d, k = s->k, if_matrix = s->matrix, teams = (k + WIDTH - 1) / WIDTH;
#define TAKE(array, count)                        \
    array = memory ? (void *)(memory + used) : NULL; \
    used += ((size_t)(count) * sizeof *array + 63) / 64 * 64
    TAKE(s->x, d); TAKE(s->z, d * if_matrix); TAKE(s->weighted, d * if_matrix);
    TAKE(s->terms, s->all); TAKE(s->added, k);
    TAKE(s->top, 1); TAKE(s->label, 1); TAKE(s->total, 1); TAKE(s->weight, 1);
    TAKE(s->offsets, k); TAKE(s->reciprocals, k * d); TAKE(s->residual, d);
    TAKE(s->whitened, k * d * if_matrix); TAKE(s->ones, k * d * if_matrix);
    if (!s->request.precisions) return used;
    TAKE(h->point, BLOCK * d + 1); TAKE(h->column, BLOCK * d + 1);
    TAKE(h->first.mean, teams * d); TAKE(h->first.log_volumes, teams * BLOCK);
    TAKE(h->first.P, teams * h->entries); TAKE(h->first.spread, teams * h->entries);
    TAKE(h->first.fills, teams * BLOCK * d); TAKE(h->pull, d); TAKE(h->C, h->entries);
    return used;
}

static void read_block(const pyem_points *points, ptrdiff_t start, ptrdiff_t n, row *x) {
    const char *data = points->data + start * points->row_stride;
    if (points->single) read_points(sizeof(float), points, data, n, x);
    else read_points(sizeof(double), points, data, n, x);
}

/* Spare lanes get a harmless point of weight 0. */
static void load_block(pass *s, const pyem_points *points, ptrdiff_t start) {
    s->n = points->n - start < BLOCK ? points->n - start : BLOCK;
    s->span = (s->n + 4 * WIDTH - 1) / (4 * WIDTH) * 4;
    read_block(points, start, s->n, s->x);
    FOR(t, s->span) s->weight->v[t] = splat(1);
    for (ptrdiff_t i = s->n; i < s->span * WIDTH; i++) s->weight->at[i] = 0;
    FOR(a, s->d) for (ptrdiff_t i = s->n; i < s->span * WIDTH; i++)
        s->x[a].at[i] = s->mixture.means[a];
}

static void whiten(pass *s) {
    log_gaussian_matrix(s->x, s->span, s->d, s->mixture.means, s->mixture.scales,
                        s->reciprocals, 0, s->z, s->top);
}

/* A tied matrix lets each point be whitened once, about the first mean, rather than k times.
   That costs the digits of the distance between the means, so they must be near enough. */
static int share_whitening(pass *s) {
    ptrdiff_t size = sizeof(double);
    pyem_points means = {(const char *)s->mixture.means, s->k, s->d, s->d * size, size, 0};
    for (ptrdiff_t start = 0; start < s->k; start += BLOCK) {
        load_block(s, &means, start);
        whiten(s);
        FOR(j, s->n) {
            if (!(s->top->at[j] > -1e6)) return 0;
            FOR(a, s->d) s->whitened[(start + j) * s->d + a] = s->z[a].at[j];
            s->ones[(start + j) * s->d] = 1;
        }
    }
    return 1;
}

static void prepare(pass *s) {
    const pyem_mixture *m = &s->mixture;
    ptrdiff_t d = s->d, step = s->matrix ? d + 1 : m->shape == PYEM_DIAGONAL;
    FOR(j, s->k) {
        double product = 1, log_product = 0; /* a logarithm only when the product needs it */
        FOR(a, d) {
            double scale = m->scales[j * s->scale_step + a * step];
            s->reciprocals[j * d + a] = 1 / scale;
            double next = product * scale;
            if (next > 1e-300 && next < 1e300) product = next;
            else log_product += ln(product), product = scale;
        }
        double log_determinant = (log_product + ln(product)) * (s->matrix ? 2 : 1);
        s->offsets[j] = ln(m->weights[j]) - 0.5 * (log_determinant + (double)d * LN_2PI);
        if (s->request.penalties) s->offsets[j] -= 0.5 * s->request.penalties[m->tied ? 0 : j];
    }
    if (s->request.precisions) form_teams(&s->holes, m->means, s->request.precisions);
    /* Other centres are asked for to regain digits, which sharing would lose again. */
    int own = !s->request.centres || s->request.centres == m->means;
    s->shared = s->matrix && m->tied && s->k > 1 && !s->request.precisions && !s->request.given &&
                own && share_whitening(s);
}

/* The noise's term: uniform in its box, in the columns that a point has. Outside, it falls a
   millionfold, and then as 1 / distance^2, so that far points are ranked. */
static void log_noise(const pass *s, row *out) {
    const double *low = s->mixture.box, *high = low + s->d;
    row *tail = s->top;
    double rest = 1;
    FOR(j, s->k) rest -= s->mixture.weights[j];
    vec zero = splat(0), offset = splat(ln(rest > DBL_MIN ? rest : DBL_MIN));
    FOR(t, s->span) out->v[t] = offset, tail->v[t] = zero;
    FOR(a, s->d) {
        double width = high[a] - low[a], uniform = -ln(width);
        FOR(t, s->span) {
            vec x = s->x[a].v[t], beyond = if_above(x, splat(high[a]), x - high[a], low[a] - x);
            out->v[t] += if_above(x, splat(-DBL_MAX), splat(uniform), s->request.precisions ? zero : x);
            beyond = if_above(beyond, zero, beyond * ((double)s->d / width), zero);
            if (sum_lanes(beyond) > 0) /* vec_log would make inf finite. */
                tail->v[t] += if_above(beyond, splat(1e300), beyond, 2 * vec_log(1 + beyond));
        }
    }
    FOR(t, s->span) out->v[t] -= if_above(tail->v[t], zero, tail->v[t] + LN_MILLION, zero);
}

/* The terms of `size` uncorrelated components, from j on. Whitening makes a shared matrix so. */
INLINE void log_uncorrelated(int size, const pass *s, ptrdiff_t j) {
    const row *x = s->shared ? s->z : s->x;
    const double *mean = (s->shared ? s->whitened : s->mixture.means) + j * s->d;
    const double *precision = (s->shared ? s->ones : s->reciprocals) + j * s->d;
    if (s->mixture.shape == PYEM_DIAGONAL)
        log_gaussian_diagonal(size, 0, x, s->span, s->d, mean, precision, s->offsets + j, s->terms + j);
    else
        log_gaussian_diagonal(size, 1, x, s->span, s->d, mean, precision, s->offsets + j, s->terms + j);
}

/* terms = ln p(x|j) P(j) */
static void log_joint(pass *s) {
    enum { GROUP = TILE == 4 ? 4 : 2 }; /* as many components as the registers hold */
    const pyem_mixture *m = &s->mixture;
    holes *h = &s->holes;
    ptrdiff_t d = s->d, j = 0;
    int correlated = s->matrix && !s->shared;
    if (m->box) log_noise(s, s->terms + s->k);
    if (s->request.precisions) expect_holes(h, s->x, s->n);
    if (s->shared) whiten(s);
    if (!correlated && !h->count)
        for (; j + GROUP <= s->k; j += GROUP) log_uncorrelated(GROUP, s, j);
    for (; j < s->k; j++) {
        fill_holes(h, j, s->x);
        if (!correlated) log_uncorrelated(1, s, j);
        else log_gaussian_matrix(s->x, s->span, d, m->means + j * d, m->scales + j * s->scale_step,
                                 s->reciprocals + j * d, s->offsets[j], s->z, s->terms + j);
        if (h->count) FOR(i, s->n) s->terms[j].at[i] += team_of(h, j).log_volumes[i][j % WIDTH];
    }
}

/* top = the largest term, and label = whose it is. Returns a point that has none, if any. */
static ptrdiff_t find_top(pass *s) {
    vec lost = splat(0);
    for (ptrdiff_t t = 0; t < s->span; t += 4) {
        vec top[4], label[4];
        EACH(u, 4) top[u] = splat(-DBL_MAX), label[u] = splat(0);
        FOR(j, s->all) EACH(u, 4) {
            vec term = s->terms[j].v[t + u];
            label[u] = if_above(term, top[u], splat((double)j), label[u]);
            top[u] = if_above(term, top[u], term, top[u]);
        }
        EACH(u, 4) {
            s->top->v[t + u] = top[u], s->label->v[t + u] = label[u];
            lost += if_above(top[u], splat(-DBL_MAX), splat(0), splat(1));
        }
    }
    if (sum_lanes(lost) > 0) FOR(i, s->n) if (s->top->at[i] == -DBL_MAX) return i;
    return PYEM_DONE;
}

/* terms = P(j|x), and top = ln p(x). */
static void normalise(pass *s) {
    row *terms = s->terms, *top = s->top, *total = s->total;
    ptrdiff_t span = s->span, k = s->all;
    if (s->request.hard) {
        memset(terms, 0, (size_t)k * sizeof(row));
        FOR(i, s->n) terms[(ptrdiff_t)s->label->at[i]].at[i] = 1;
        return;
    }
    for (ptrdiff_t t = 0; t < span; t += 4) {
        vec sum[4];
        EACH(u, 4) sum[u] = splat(DBL_MIN); /* a spare lane may have no term at all */
        FOR(j, k) EACH(u, 4)
            sum[u] += terms[j].v[t + u] = vec_exp(terms[j].v[t + u] - top->v[t + u]);
        EACH(u, 4) total->v[t + u] = 1 / sum[u], top->v[t + u] += vec_log(sum[u]);
    }
    if (s->request.centres || s->request.posteriors || s->request.imputed)
        FOR(j, k) FOR(t, span) terms[j].v[t] *= total->v[t];
}

static void store_terms(const pass *s, double *out) {
    FOR(i, s->n) FOR(j, s->all) out[i * s->all + j] = s->terms[j].at[i];
}

/* Returns the first point of the block that has no density, if any. */
static ptrdiff_t e_step(pass *s, ptrdiff_t start) {
    const pyem_request *r = &s->request;
    log_joint(s);
    if (r->allowed) FOR(i, s->n) {
        const int64_t *range = r->allowed + 2 * (start + i);
        if (range[0] > 0 || range[1] < s->all)
            FOR(j, s->all) if (j < range[0] || j >= range[1]) s->terms[j].at[i] = -DBL_MAX;
    }
    if (r->log_joint) {
        store_terms(s, r->log_joint + start * s->all);
        return PYEM_DONE;
    }
    ptrdiff_t lost = find_top(s);
    if (lost != PYEM_DONE) return lost;
    if (r->labels) FOR(i, s->n)
        r->labels[start + i] = s->label->at[i] < (double)s->k ? (int64_t)s->label->at[i] : -1;
    if (r->sums || r->posteriors || r->log_density || r->imputed) normalise(s);
    if (r->posteriors) store_terms(s, r->posteriors + start * s->all);
    if (r->log_density) memcpy(r->log_density + start, s->top, (size_t)s->n * sizeof(double));
    if (r->imputed) impute(&s->holes, s->terms, s->mixture.box, r->imputed + start * s->d);
    if (r->sums) {
        vec sum = splat(0);
        FOR(t, s->span) sum += s->weight->v[t] * s->top->v[t];
        r->sums[0] += sum_lanes(sum);
    }
    return PYEM_DONE;
}

/* With many components, most posteriors are negligible. If only a few of component j's are not,
   this adds those points' moments one by one, and returns 1. */
static int add_few(pass *s, ptrdiff_t j) {
    const row *shares = s->terms + j;
    vec least = splat(s->request.negligible * s->mixture.weights[j]);
    bits marks = {0}; /* In each lane, bit t says whether that point of vector t counts. */
    FOR(t, s->span) marks |= (bits)(shares->v[t] > least * s->weight->v[t]) & (uint64_t)1 << t;
    int count = 0;
    EACH(l, WIDTH) count += __builtin_popcountll(marks[l]);
    if (count > 96 / WIDTH) return 0;
    ptrdiff_t d = s->d;
    double *restrict r = s->residual, *restrict first = s->first + j * d;
    double *restrict second = s->second + j * s->scale_step;
    FOR(l, WIDTH) for (uint64_t left = marks[l]; left; left &= left - 1) {
        ptrdiff_t i = __builtin_ctzll(left) * WIDTH + l;
        double w = shares->at[i], squares = 0;
        FOR(a, d) r[a] = s->x[a].at[i] - s->request.centres[j * d + a];
        FOR(a, d) first[a] += w * r[a];
        if (s->matrix) FOR(a, d) FOR(b, a + 1) second[a * d + b] += w * r[a] * r[b];
        else if (s->mixture.shape == PYEM_DIAGONAL) FOR(a, d) second[a] += w * r[a] * r[a];
        else FOR(a, d) squares += r[a] * r[a];
        *second += w * squares;
    }
    return 1;
}

/* Component j's moments in some columns. Meanwhile, its share of the next block is fetched.
   With a shared matrix, SUM_j r_j (x - c_j)(x - c_j)' takes one product rather than k:
   it is (SUM_j r_j (x - c_j)) (x - c_0)', less a term that `finish` takes from `first`. */
static void add_columns(pass *s, ptrdiff_t j, ptrdiff_t from, ptrdiff_t count) {
    ptrdiff_t d = s->d, span = s->span, step = s->mixture.shape == PYEM_DIAGONAL;
    double *first = s->first + j * d, *second = s->second + j * s->scale_step;
#define MOMENTS(mode) TILES(a, count,                                                           \
    fetch(&s->next, from + a, size, j, s->k);                                                   \
    moments_tile(mode, size, from + a, s->x, span, s->terms + j, s->request.centres + j * d,    \
                 first, second, step, s->z, s->weighted))
    if (!s->matrix) MOMENTS(SQUARES)
    else if (s->shared && j > 0) MOMENTS(ADD_WEIGHTED)
    else MOMENTS(KEEP_BOTH)
    if (s->matrix && (!s->shared || j == s->k - 1)) add_products(s->weighted, s->z, span, d, second);
}

static void add_moments(pass *s) {
    ptrdiff_t d = s->d, span = s->span;
    FOR(j, s->k) {
        vec count = splat(0);
        FOR(t, span) count += s->terms[j].v[t] *= s->weight->v[t];
        s->counts[j] += sum_lanes(count);
        s->added[j] = s->request.negligible && !s->shared && !s->holes.count && add_few(s, j);
    }
    /* Where columns can be taken apart, 24 stay in the first cache for all the components. */
    ptrdiff_t panel = s->matrix || s->holes.count ? d : 24;
    for (ptrdiff_t from = 0; from < d; from += panel) FOR(j, s->k) if (!s->added[j]) {
        fill_holes(&s->holes, j, s->x);
        add_columns(s, j, from, d - from < panel ? d - from : panel);
    }
    add_spread(&s->holes, s->terms);
    if (s->mixture.box) FOR(t, span) *s->total_weight += sum_lanes(s->weight->v[t]);
}

static void finish(pass *s) {
    const holes *h = &s->holes;
    const double *centres = s->request.centres;
    ptrdiff_t d = s->d;
    FOR(j, s->k) {
        double *second = s->second + j * s->scale_step;
        if (s->shared) FOR(a, d) FOR(b, a + 1)
            second[a * d + b] -= s->first[j * d + a] * (centres[j * d + b] - centres[b]);
        if (s->request.precisions) FOR(e, h->entries)
            second[s->mixture.shape == PYEM_SPHERICAL ? 0 : e] += team_of(h, j).spread[e][j % WIDTH];
        if (s->matrix && (!s->mixture.tied || j == s->k - 1))
            FOR(a, d) FOR(b, a) second[b * d + a] = second[a * d + b];
    }
}

ptrdiff_t pyem_pass(const pyem_points *points, const pyem_mixture *mixture,
                    const pyem_request *request) {
    ptrdiff_t d = points->d, k = mixture->k, status = PYEM_DONE;
    int matrix = mixture->shape == PYEM_MATRIX;
    pass s = {.mixture = *mixture, .request = *request, .d = d, .k = k, .matrix = matrix,
              .all = k + (mixture->box != NULL), .next = *points};
    s.holes = (holes){.d = d, .k = k, .entries = matrix ? d * d : d, .width = matrix * d};
    ptrdiff_t size = mixture->shape == PYEM_SPHERICAL ? 1 : s.holes.entries;
    s.scale_step = mixture->tied ? 0 : size;
    if (request->centres) {
        s.counts = request->sums + 1, s.first = s.counts + k, s.second = s.first + k * d;
        s.total_weight = s.second + (k - 1) * s.scale_step + size;
    }
    char *memory = malloc(lay_out(&s, NULL) + 64);
    if (!memory) return PYEM_NO_MEMORY;
    lay_out(&s, ALIGNED(memory));
    prepare(&s);

    for (ptrdiff_t start = 0; start < points->n; start += BLOCK) {
        load_block(&s, points, start);
        s.next.data = points->data + (start + s.n - 1) * points->row_stride;
        if (request->point_weights)
            memcpy(s.weight, request->point_weights + start, (size_t)s.n * sizeof(double));
        if (request->given) {
            memset(s.terms, 0, (size_t)k * sizeof(row));
            read_block(request->given, start, s.n, s.terms);
        } else if ((status = e_step(&s, start)) != PYEM_DONE) {
            status += start;
            break;
        }
        if (request->centres) add_moments(&s);
    }
    if (request->centres) finish(&s);
    free(memory);
    return status;
}
