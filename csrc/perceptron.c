/* The perceptron, bit for bit as in pyem/reference.py. One flipped sign would change the whole of
   a run, so each sum keeps the reference's order, and the build fuses no multiply with an add.

   Each addition in a sum must wait for the one before it, so a processor can work on several sums
   in about the time of one. Two tricks use that. The net inputs of a few rows are computed
   together, on the bet that none of them is a mistake. And while one unit learns, a frozen copy of
   the unit that the last epoch ended with has its errors counted. */
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

enum { ROWS = 4 };        /* whose net inputs are computed together */
enum { ROWS_AHEAD = 16 }; /* how far ahead of those the cache is asked to fetch */

/* A `pair` interleaves two units' weights and thresholds: entry j of a unit is pair[2 j + unit]. */
enum { LIVE, FROZEN };

typedef struct {
    int64_t mistakes; /* of the live unit */
    int64_t errors;   /* of the frozen one */
} tally;

/* Returns row i of the inputs, or the last row if there are not so many. */
static inline const double *row_at(const pyem_training_set *set, ptrdiff_t i) {
    return set->inputs + (i < set->n ? i : set->n - 1) * set->d;
}

/* Corrects the live unit after its mistake on row i. `sum` gains what that will add to the epoch's
   average unit: the correction, times the share of the epoch that is left. */
static inline void correct(const pyem_training_set *set, ptrdiff_t i, double *pair, double *sum) {
    ptrdiff_t n = set->n, d = set->d;
    const double *x = row_at(set, i);
    double change = 2 * set->labels[i]; /* the label less the guess */
    if (set->weights)
        change *= set->weights[i];
    FOR (j, d)
        pair[2 * j + LIVE] += change * x[j];
    pair[2 * d + LIVE] -= change * set->bias;

    change *= (double)(n - i) / (double)n;
    FOR (j, d)
        sum[j] += change * x[j];
    sum[d] -= change * set->bias;
}

/* Takes one epoch with both units. The live one learns only if `learn` is set. */
static tally run_epoch(pyem_training_set set, int learn, double *pair, double *sum) {
    ptrdiff_t n = set.n, d = set.d;
    tally counts = {0, 0};
    if (learn)
        FOR (j, d + 1)
            sum[j] += pair[2 * j + LIVE];
    ptrdiff_t next = 0;
    while (next < n) {
        const double *x[ROWS];
        double net[ROWS][2] = {{0}};
        FOR (r, ROWS) {
            const double *ahead = row_at(&set, next + r + ROWS_AHEAD);
            for (ptrdiff_t j = 0; j < d; j += 8)
                __builtin_prefetch(ahead + j);
            x[r] = row_at(&set, next + r);
        }
        FOR (j, d)
            FOR (r, ROWS)
                FOR (unit, 2)
                    net[r][unit] += pair[2 * j + unit] * x[r][j];

        for (int r = 0; r < ROWS && next < n; r++) {
            int positive = set.labels[next] > 0;
            next++;
            counts.errors += (net[r][FROZEN] - pair[2 * d + FROZEN] > 0) != positive;
            if (learn && (net[r][LIVE] - pair[2 * d + LIVE] > 0) != positive) {
                correct(&set, next - 1, pair, sum);
                counts.mistakes++;
                break; /* The later rows' net inputs came from the old weights. */
            }
        }
    }
    return counts;
}

ptrdiff_t pyem_perceptron(const pyem_training_set *training_set, ptrdiff_t epochs, double *unit,
                          double *sum, double *best, int64_t *fewest, int64_t *mistakes,
                          int64_t *errors) {
    ptrdiff_t d = training_set->d;
    double *pair = malloc(2 * (size_t)(d + 1) * sizeof(double));
    if (!pair)
        return PYEM_NO_MEMORY;
    /* An epoch's errors are counted during the next, so the last needs one more, with no learning.
     */
    ptrdiff_t done = 0;
    for (;;) {
        int learn = done < epochs;
        FOR (j, d + 1) {
            pair[2 * j + LIVE] = unit[j];
            pair[2 * j + FROZEN] = unit[j];
        }
        tally counts = run_epoch(*training_set, learn, pair, sum);
        if (done > 0)
            errors[done - 1] = counts.errors;
        /* The unit that training starts from can be the best only if it is perfect. */
        if ((done > 0 || counts.errors == 0) && counts.errors < *fewest) {
            *fewest = counts.errors;
            memcpy(best, unit, (size_t)(d + 1) * sizeof(double));
        }
        if (!learn)
            break;
        FOR (j, d + 1)
            unit[j] = pair[2 * j + LIVE];
        mistakes[done] = counts.mistakes;
        done++;
        if (counts.mistakes == 0) {
            errors[done - 1] = 0;
            break;
        }
    }
    free(pair);
    return done;
}

void pyem_net_inputs(const double *inputs, ptrdiff_t n, ptrdiff_t d, const double *unit,
                     double *net_inputs) {
    FOR (i, n) {
        double net = 0;
        FOR (j, d)
            net += unit[j] * inputs[i * d + j];
        net_inputs[i] = net - unit[d];
    }
}
