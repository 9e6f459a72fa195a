/* Replaces the functions that MinGW-w64's own library rounds wrongly: its round() takes the number just below
 * one half to 1, and its fmaf() rounds more than once. The linker meets these before it reads that library.
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* x - trunc(x) is exact. This has a name of its own, or the compiler would turn roundf into a call of itself.
 */
static double ties_away(double x) {
  const double whole = trunc(x);
  return fabs(x - whole) >= 0.5 ? whole + copysign(1, x) : whole;
}

double round(double x) { return ties_away(x); }
float roundf(float x) { return (float)ties_away(x); }
long long llround(double x) { return (long long)ties_away(x); }

/* The product is exact in double. Rounding the sum to odd there makes the second rounding, to float, give
 * what a single one would (Boldo and Melquiond, 2008). */
float fmaf(float a, float b, float c) {
  const double product = (double)a * b;
  double sum = product + c;
  const double from_c = sum - product, error = (product - (sum - from_c)) + (c - from_c); /* Knuth's TwoSum */
  uint64_t bits;
  memcpy(&bits, &sum, sizeof bits);
  if (isfinite(sum) && error != 0 && bits % 2 == 0) sum = nextafter(sum, error > 0 ? INFINITY : -INFINITY);
  return (float)sum;
}
