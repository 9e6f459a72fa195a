/* Integer logistic and tanh: in 32-bit fixed point, and by an interpolated table for int16. */
#include "quant/sigmoid.h"

#include <math.h>

#include "quant/fixed_point.h"

int32_t rq_fixed_logistic(int32_t x, int integer_bits) {
  if (x == 0) return 1 << 30;
  const int32_t above_half = rq_fixed_one_over_one_plus(rq_fixed_exp(x < 0 ? x : -x, integer_bits));
  return x > 0 ? above_half : INT32_MAX - above_half;
}

/* Reading x with one more integer bit doubles it. */
int32_t rq_fixed_tanh(int32_t x, int integer_bits) {
  if (x == 0) return 0;
  const int32_t magnitude = rq_fixed_one_minus_over_one_plus(rq_fixed_exp(x < 0 ? x : -x, integer_bits + 1));
  return x > 0 ? magnitude : -magnitude;
}

bool rq_is_power_of_two(float scale, int *exponent) {
  const float logarithm = logf(scale) * (1 / logf(2)), whole = roundf(logarithm);
  *exponent = (int)whole;
  return fabsf(logarithm - whole) < 1e-3F;
}

/* Scales from 2^-12 to 2^max_exponent are taken as exact; any other keeps 15 bits. */
static rq_sigmoid_input input_of(float scale, int max_exponent) {
  int exponent;
  if (rq_is_power_of_two(scale, &exponent) && exponent >= -12 && exponent <= max_exponent)
    return (rq_sigmoid_input){3 << (exponent + 12), 0, exponent + 15};
  int shift = 0;
  while (ldexp(scale * 12288.0, shift) <= INT16_MAX / 2.0 && shift < 31) shift++;
  return (rq_sigmoid_input){rq_saturate32(trunc(ldexp(scale * 12288.0, shift))), shift};
}

rq_sigmoid_input rq_logistic_input(float scale) { return input_of(scale, -12); }
rq_sigmoid_input rq_tanh_input(float scale) { return input_of(scale, -11); }

/* The targets' values of 65536 * logistic(i / 24). They cannot be computed: 44 are one above the nearest. */
enum { LAST_SAMPLE = 255 };
static const uint16_t SAMPLES[LAST_SAMPLE + 1] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794, 41432, 42064,
    42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443, 48964, 49475, 49975, 50464,
    50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374, 54755, 55125, 55485, 55834, 56174, 56503,
    56823, 57133, 57433, 57724, 58007, 58280, 58544, 58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370,
    60565, 60753, 60935, 61110, 61279, 61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666,
    62778, 62886, 62990, 63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968,
    64030, 64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652, 64687,
    64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019, 65039, 65060, 65079,
    65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234, 65246, 65258, 65269, 65280, 65291,
    65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360, 65367, 65374, 65381, 65387, 65393, 65399, 65404,
    65410, 65415, 65420, 65425, 65429, 65433, 65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465,
    65468, 65471, 65474, 65476, 65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498,
    65500, 65501, 65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524, 65525, 65525,
    65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529, 65529, 65530, 65530, 65530,
    65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532, 65532, 65532, 65532, 65533, 65533, 65533,
    65533, 65533, 65533, 65533, 65533, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534,
    65535,
};

static int64_t in_12288ths(int16_t x, rq_sigmoid_input input) {
  return ((int64_t)x * input.multiplier + ((int64_t)1 << input.shift >> 1)) >> input.shift;
}

/* Between samples that are 2^bits apart, in units of 2^-(16 + bits). `beyond` stands for all later ones. */
static int32_t interpolate(int64_t x, int bits, int32_t beyond) {
  const int64_t distance = x < 0 ? -x : x, i = distance >> bits;
  if (i >= LAST_SAMPLE) return beyond << bits;
  return (SAMPLES[i] << bits) + (int32_t)(distance - (i << bits)) * (SAMPLES[i + 1] - SAMPLES[i]);
}

int16_t rq_table_logistic(int16_t x, rq_sigmoid_input input) {
  const int64_t scaled = in_12288ths(x, input);
  const int32_t above_half = rq_rounding_shift(interpolate(scaled, 9, 65534), 10);
  return (int16_t)(scaled >= 0 ? above_half : 32768 - above_half);
}

/* tanh(x) = 2 * logistic(2 * x) - 1. */
int16_t rq_table_tanh(int16_t x, rq_sigmoid_input input) {
  const int64_t scaled = in_12288ths(x, input);
  const int32_t magnitude = rq_rounding_shift(interpolate(scaled, 8, 65535), 8) - 32768;
  return (int16_t)(scaled >= 0 ? magnitude : -magnitude);
}

__attribute__((flatten)) void rq_table_sigmoids(bool is_tanh, rq_sigmoid_input input, size_t count,
                                                const int16_t *in, int16_t *out) {
  for (size_t i = 0; i < count; i++)
    out[i] = (int16_t)(is_tanh ? rq_table_tanh(in[i], input) : rq_table_logistic(in[i], input));
}
