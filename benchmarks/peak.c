/* Prints how many billion multiply-adds a second one core issues, in 8-bit and in float32, using the plain
 * instruction for each and nothing but registers. Build it with -march=native. */
#include <stdint.h>
#include <stdio.h>
#include <time.h>

#if defined(__AVX512VNNI__)
#include <immintrin.h>
typedef __m512i integers;
typedef __m512 floats;
enum { INTEGER_PRODUCTS = 64 };
static integers add_products(integers sum, integers a) { return _mm512_dpbusd_epi32(sum, a, a); }
static floats add_product(floats sum, floats a) { return _mm512_fmadd_ps(a, a, sum); }
#define IN_REGISTER "+v"
#elif defined(__AVXVNNI__)
#include <immintrin.h>
typedef __m256i integers;
typedef __m256 floats;
enum { INTEGER_PRODUCTS = 32 };
static integers add_products(integers sum, integers a) { return _mm256_dpbusd_avx_epi32(sum, a, a); }
static floats add_product(floats sum, floats a) { return _mm256_fmadd_ps(a, a, sum); }
#define IN_REGISTER "+x"
#elif defined(__AVX2__)
#include <immintrin.h>
typedef __m256i integers;
typedef __m256 floats;
enum { INTEGER_PRODUCTS = 16 }; /* widened to int16, since the 8-bit instruction saturates */
static integers add_products(integers sum, integers a) {
  return _mm256_add_epi32(sum, _mm256_madd_epi16(a, a));
}
static floats add_product(floats sum, floats a) { return _mm256_fmadd_ps(a, a, sum); }
#define IN_REGISTER "+x"
#elif defined(__ARM_FEATURE_DOTPROD)
#include <arm_neon.h>
typedef int32x4_t integers;
typedef float32x4_t floats;
enum { INTEGER_PRODUCTS = 16 };
static integers add_products(integers sum, integers a) { return vdotq_s32(sum, (int8x16_t)a, (int8x16_t)a); }
static floats add_product(floats sum, floats a) { return vfmaq_f32(sum, a, a); }
#define IN_REGISTER "+w"
#else
#error "the peak is defined for AVX2, either VNNI, and NEON with dot products"
#endif

enum { CHAINS = 12, STEPS = 1000000, TRIES = 25 };

/* The empty assembly keeps the compiler from seeing that the work is useless. */
static void integer_work(void) {
  integers sums[CHAINS] = {0}, a = {0};
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) {
      sums[i] = add_products(sums[i], a);
      __asm__ volatile("" : IN_REGISTER(sums[i]), IN_REGISTER(a));
    }
  }
}

static void float_work(void) {
  floats sums[CHAINS] = {0}, a = {0};
  for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 12
    for (int i = 0; i < CHAINS; i++) {
      sums[i] = add_product(sums[i], a);
      __asm__ volatile("" : IN_REGISTER(sums[i]), IN_REGISTER(a));
    }
  }
}

static double best_rate(void (*work)(void), size_t products) {
  double best = 0;
  for (int i = 0; i < TRIES; i++) {
    const clock_t started = clock();
    work();
    const double rate =
        1e-9 * STEPS * CHAINS * (double)products * CLOCKS_PER_SEC / (double)(clock() - started);
    if (rate > best) best = rate;
  }
  return best;
}

int main(void) {
  printf("%f %f\n", best_rate(integer_work, INTEGER_PRODUCTS),
         best_rate(float_work, sizeof(floats) / sizeof(float)));
  return 0;
}
