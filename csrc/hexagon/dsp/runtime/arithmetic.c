/* The divisions and the square root for which the DSP has no instruction, under the names that the compiler
 * calls. Float results are correctly rounded, as the host's are. */
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  uint64_t quotient, remainder;
} division;

static division divide(uint64_t dividend, uint64_t divisor) {
  division result = {0, dividend};
  if (dividend < divisor) return result;
  for (int shift = __builtin_clzll(divisor) - __builtin_clzll(dividend); shift >= 0; shift--) {
    const bool fits = result.remainder >= divisor << shift;
    if (fits) result.remainder -= divisor << shift;
    result.quotient = result.quotient * 2 + fits;
  }
  return result;
}

static uint32_t magnitude(int32_t x) { return x < 0 ? 0u - (uint32_t)x : (uint32_t)x; }
static int32_t with_sign(uint64_t x, bool negative) { return (int32_t)(negative ? 0 - x : x); }

uint64_t __hexagon_udivdi3(uint64_t a, uint64_t b) { return divide(a, b).quotient; }
uint32_t __hexagon_udivsi3(uint32_t a, uint32_t b) { return (uint32_t)divide(a, b).quotient; }
uint32_t __hexagon_umodsi3(uint32_t a, uint32_t b) { return (uint32_t)divide(a, b).remainder; }

int32_t __hexagon_divsi3(int32_t a, int32_t b) {
  return with_sign(divide(magnitude(a), magnitude(b)).quotient, (a < 0) != (b < 0));
}

int32_t __hexagon_modsi3(int32_t a, int32_t b) {
  return with_sign(divide(magnitude(a), magnitude(b)).remainder, a < 0);
}

typedef union {
  float real;
  uint32_t bits;
} float_bits;

static const uint32_t SIGN = 0x80000000, INFINITE = 0x7F800000, NOT_A_NUMBER = 0x7FC00000;

/* mantissa * 2^exponent */
typedef struct {
  uint64_t mantissa;
  int exponent;
} number;

/* For a finite, positive float. The mantissa has 24 bits. */
static number unpack(uint32_t bits) {
  if (bits >> 23) return (number){(bits & 0x7FFFFF) | 0x800000, (int)(bits >> 23) - 150};
  const int shift = __builtin_clz(bits) - 8;
  return (number){bits << shift, -149 - shift};
}

/* The nearest float, ties to even. The mantissa has 26 to 62 bits; `inexact` says that more would follow. */
static uint32_t pack(number x, bool inexact) {
  int dropped = 64 - __builtin_clzll(x.mantissa) - 24;
  if (x.exponent + dropped < -149) dropped = -149 - x.exponent;
  if (dropped > 63) return 0;
  const uint64_t half = (uint64_t)1 << (dropped - 1), rest = (x.mantissa | inexact) & (2 * half - 1);
  uint64_t bits = x.mantissa >> dropped;
  bits += rest > half || (rest == half && bits % 2);
  bits += (uint64_t)(x.exponent + dropped + 149) << 23; /* the leading bit carries into the exponent */
  return bits < INFINITE ? (uint32_t)bits : INFINITE;
}

static uint32_t divide_magnitudes(uint32_t a, uint32_t b) {
  if (a > INFINITE || b > INFINITE || (a == b && (a == 0 || a == INFINITE))) return NOT_A_NUMBER;
  if (a == INFINITE || b == 0) return INFINITE;
  if (a == 0 || b == INFINITE) return 0;
  const number x = unpack(a), y = unpack(b);
  const division result = divide(x.mantissa << 26, y.mantissa);
  return pack((number){result.quotient, x.exponent - y.exponent - 26}, result.remainder);
}

float __hexagon_divsf3(float dividend, float divisor) {
  const uint32_t a = (float_bits){dividend}.bits, b = (float_bits){divisor}.bits;
  return (float_bits){.bits = ((a ^ b) & SIGN) | divide_magnitudes(a & ~SIGN, b & ~SIGN)}.real;
}

float __hexagon_sqrtf(float square) {
  const uint32_t bits = (float_bits){square}.bits;
  if (!(bits & ~SIGN) || bits == INFINITE) return square;
  if (bits > INFINITE) return (float_bits){.bits = NOT_A_NUMBER}.real;
  const number x = unpack(bits);
  const int shift = 28 + (x.exponent & 1); /* leaves an even exponent */
  const uint64_t scaled = x.mantissa << shift;
  uint64_t root = 0;
  for (uint64_t bit = 1 << 26; bit; bit >>= 1)
    if ((root + bit) * (root + bit) <= scaled) root += bit;
  return (float_bits){.bits = pack((number){root, (x.exponent - shift) / 2}, root * root != scaled)}.real;
}
