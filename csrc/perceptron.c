/* The perceptron, bit for bit as in the reference: one flipped sign would change the whole
   run, so each sum keeps its order, and the build fuses no multiply with an add. */
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

/* A sum must wait on its own additions, so several at once cost little more than one. */
enum { ROWS = 4 };

/* One epoch for two units, whose weights and thresholds `pair` interleaves. The live one
   learns, if asked to; the frozen one, as the last epoch left it, only has its errors
   counted. Returns the live unit's mistakes. */
static int64_t sweep(pyem_lesson lesson, int learn, double *pair, double *sum, int64_t *errors) {
    const double *inputs = lesson.inputs;
    ptrdiff_t n = lesson.n, d = lesson.d;
#define ROW(step) ((step) < n ? (step) : n - 1)
    int64_t mistakes = 0, frozen_errors = 0;
    if (learn) FOR(j, d + 1) sum[j] += pair[2 * j];
    for (ptrdiff_t step = 0; step < n;) {
        const double *x[ROWS];
        double net[ROWS][2] = {{0}};
        FOR(r, ROWS) {
            ptrdiff_t ahead = ROW(step + r + 16);
            for (ptrdiff_t j = 0; j < d; j += 8) __builtin_prefetch(inputs + ahead * d + j);
            x[r] = inputs + ROW(step + r) * d;
        }
        FOR(j, d) FOR(r, ROWS) FOR(unit, 2) net[r][unit] += pair[2 * j + unit] * x[r][j];
        for (int r = 0; r < ROWS && step < n; r++) {
            int label = lesson.labels[step++];
            frozen_errors += (net[r][1] - pair[2 * d + 1] > 0) != (label > 0);
            if (learn && (net[r][0] - pair[2 * d] > 0) != (label > 0)) {
                double change = 2 * label; /* label - guess */
                if (lesson.weights) change *= lesson.weights[step - 1];
                FOR(j, d) pair[2 * j] += change * x[r][j];
                pair[2 * d] -= change * lesson.bias;
                change *= (double)(n - step + 1) / (double)n; /* the share of the epoch left */
                FOR(j, d) sum[j] += change * x[r][j];
                sum[d] -= change * lesson.bias;
                mistakes++;
                break; /* The later rows' net inputs are now stale. */
            }
        }
    }
    *errors = frozen_errors;
    return mistakes;
}

ptrdiff_t pyem_perceptron(const pyem_lesson *lesson, ptrdiff_t epochs, double *unit, double *sum,
                          double *best, int64_t *fewest, int64_t *mistakes, int64_t *errors) {
    ptrdiff_t d = lesson->d;
    double *pair = malloc(2 * (size_t)(d + 1) * sizeof(double));
    if (!pair) return PYEM_NO_MEMORY;
    ptrdiff_t done = 0;
    for (;; done++) {
        int learn = done < epochs;
        int64_t previous;
        FOR(j, d + 1) pair[2 * j] = pair[2 * j + 1] = unit[j];
        int64_t wrong = sweep(*lesson, learn, pair, sum, &previous);
        if (done > 0) errors[done - 1] = previous;
        if ((done > 0 || previous == 0) && previous < *fewest) {
            *fewest = previous;
            memcpy(best, unit, (size_t)(d + 1) * sizeof(double));
        }
        if (!learn) break;
        FOR(j, d + 1) unit[j] = pair[2 * j];
        mistakes[done] = wrong;
        if (wrong == 0) {
            errors[done++] = 0;
            break;
        }
    }
    free(pair);
    return done;
}

void pyem_net_inputs(const double *inputs, ptrdiff_t n, ptrdiff_t d, const double *unit,
                     double *net_inputs) {
    FOR(i, n) {
        double net = 0;
        FOR(j, d) net += unit[j] * inputs[i * d + j];
        net_inputs[i] = net - unit[d];
    }
}
