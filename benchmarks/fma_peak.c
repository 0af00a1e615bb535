/* Prints one core's float64 GFLOP/s on independent fused multiply-adds. */
#include <stdio.h>
#include <time.h>

#ifdef __AVX512F__
#define WIDTH 8
#elif defined(__AVX__)
#define WIDTH 4
#else
#define WIDTH 2
#endif
typedef double vec __attribute__((vector_size(8 * WIDTH)));

int main(void) {
    enum { CHAINS = 12, ROUNDS = 100000000 };
    vec sums[CHAINS];
    for (int i = 0; i < CHAINS; i++) sums[i] = (vec){0} + (double)i;
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < CHAINS; i++) sums[i] = sums[i] * 0.999 + 0.5;
    double elapsed = (double)(clock() - start) / CLOCKS_PER_SEC, total = 0;
    for (int i = 0; i < CHAINS; i++)
        for (int lane = 0; lane < WIDTH; lane++) total += sums[i][lane];
    printf("%f\n", 2e-9 * WIDTH * CHAINS * ROUNDS / elapsed);
    return total < 0;
}
