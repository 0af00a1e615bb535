/* Numbers as CSV, exactly as "%.*g" writes them. That takes most of the time of predict and
   sample, since it works in arbitrary precision. Twice a double's digits are enough. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "kernel.h"

/* The first `digits` digits of x > 0, rounded, and the power of ten of the first. */
static int64_t leading(double x, int digits, int64_t limit, const double *tens, int *exponent) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof x);
    int e = (int)(((int)(bits >> 52) - 1023) * 0.30102999566398120 + PYEM_TENS) - PYEM_TENS;
    const double *next = tens + 2 * (PYEM_TENS + e + 1); /* The binary exponent can be 1 short. */
    e += x - next[0] >= next[1];

    const double *ten = tens + 2 * (PYEM_TENS + digits - 1 - e);
    double high = x * ten[0];
    int64_t n = (int64_t)high;
    double rest = high - (double)n + (fma(x, ten[0], -high) + x * ten[1]);
    int64_t carry = (int64_t)(rest + 32) - 32; /* its floor */
    n += carry, rest -= (double)carry;
    n += (rest > 0.5) | ((rest == 0.5) & (int)(n & 1));
    *exponent = e + (n == limit);
    return n == limit ? n / 10 : n;
}

static char *write_number(double x, int digits, int64_t limit, const double *tens, char *out) {
    if (x == 0 && !signbit(x)) return *out++ = '0', out;
    if (!(fabs(x) > 1e-280 && fabs(x) < 1e280)) return out + snprintf(out, 32, "%.*g", digits, x);
    *out = '-', out += x < 0;
    int exponent, length = digits;
    int64_t n = leading(fabs(x), digits, limit, tens, &exponent);
    char all[18 + 17] = {0}, *text = all + 18 - digits;
    uint32_t parts[3] = {(uint32_t)(n / 1000000000000), n / 1000000 % 1000000, n % 1000000};
    for (int i = 5; i >= 0; i--) /* Three short chains of divisions are quicker than one. */
        for (int p = 0; p < 3; p++) all[6 * p + i] = (char)('0' + parts[p] % 10), parts[p] /= 10;
    while (text[length - 1] == '0') length--;

    /* Each copy is of a fixed size, for speed, and what follows overwrites its excess. */
    int plain = exponent >= -4 && exponent < digits, point = plain ? exponent + 1 : 1;
    if (point < 1) {
        memcpy(out, "0.000", 5), memcpy(out + 2 - point, text, 17);
        return out + 2 - point + length;
    }
    memcpy(out, text, 17), out[point] = '.', memcpy(out + point + 1, text + point, 17);
    out += length > point ? length + 1 : point;
    if (plain) return out;
    *out++ = 'e', *out++ = exponent < 0 ? '-' : '+';
    if (exponent < 0) exponent = -exponent;
    if (exponent >= 100) *out++ = (char)('0' + exponent / 100);
    *out++ = (char)('0' + exponent / 10 % 10), *out++ = (char)('0' + exponent % 10);
    return out;
}

ptrdiff_t pyem_write_csv(const double *cells, ptrdiff_t n, ptrdiff_t d, int digits,
                         const double *tens, char *text) {
    char *out = text;
    int64_t limit = 1;
    for (int i = 0; i < digits; i++) limit *= 10;
    for (ptrdiff_t i = 0; i < n; i++)
        for (ptrdiff_t a = 0; a < d; a++) {
            out = write_number(cells[i * d + a], digits, limit, tens, out);
            *out++ = a + 1 < d ? ',' : '\n';
        }
    return out - text;
}
