/* The executor's microkernels in HVX intrinsics, for 128-byte vectors. microkernels.h has their contracts. */
#include <assert.h>
#include <hexagon_types.h>
#include <hvx_hexagon_protos.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/hvx/microkernels.h"

typedef HVX_Vector vector;
typedef HVX_VectorPair pair;

enum { QUARTERS = RQ_HVX_BYTES / RQ_HVX_WORDS };

static inline vector load(const void *from) { return *(const HVX_UVector *)from; }

/* The first `bytes` are those at `from`, and the rest mean nothing. An aligned load ignores the low bits of
 * its address, so a short load stays inside the vectors that hold its bytes. */
static inline vector load_some(const void *from, size_t bytes) {
  if (bytes >= RQ_HVX_BYTES) return load(from);
  const uintptr_t first = (uintptr_t)from, mask = ~(uintptr_t)(RQ_HVX_BYTES - 1);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr): the address is rounded down to a whole vector */
  return Q6_V_valign_VVR(*(const vector *)((first + bytes - 1) & mask), *(const vector *)(first & mask),
                         first);
}

static inline void store_some(void *to, vector value, size_t bytes) {
  if (bytes >= RQ_HVX_BYTES) {
    *(HVX_UVector *)to = value;
  } else {
    const vector copy = value;
    memcpy(to, &copy, bytes);
  }
}

static inline vector splat(int32_t word) { return Q6_V_vsplat_R(word); }

/* rq_high_multiply in each lane. */
static inline vector high_multiply(vector a, vector b) {
  return Q6_Vw_vmpyoacc_VwVwVh_s1_rnd_sat_shift(Q6_Vw_vmpye_VwVuh(a, b), a, b);
}

/* Four vectors of words, in order, clamped to bytes. */
static inline vector to_codes(vector a, vector b, vector c, vector d) {
  return Q6_Vub_vpack_VhVh_sat(Q6_Vh_vpack_VwVw_sat(d, c), Q6_Vh_vpack_VwVw_sat(b, a));
}

/* A widening instruction gives the even lanes in one vector and the odd ones in the other. */
static inline pair in_order(pair words) { return Q6_W_vshuff_VVR(Q6_V_hi_W(words), Q6_V_lo_W(words), -4); }

/* Each vlut32 serves the 32 entries that its selector names, from a table whose halves are interleaved. */
static void lookup(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  assert(count > 0);
  const vector low = Q6_Vb_vshuff_Vb(load(table)), high = Q6_Vb_vshuff_Vb(load(table + RQ_HVX_BYTES));
  for (size_t i = 0; i < count; i += RQ_HVX_BYTES) {
    const vector codes = load_some(in + i, count - i);
    vector found = Q6_Vb_vlut32_VbVbR(codes, low, 0);
    for (int selector = 1; selector < 8; selector++)
      found = Q6_Vb_vlut32or_VbVbVbR(found, codes, selector < 4 ? low : high, selector);
    store_some(out + i, found, count - i);
  }
}

/* Takes halfwords and gives them, saturated, in the same lanes. */
static inline vector scaled_sum(vector a, vector b, const rq_hvx_sum *sum) {
  const vector bias = splat(sum->bias);
  pair words = Q6_Ww_vmpyacc_WwVhVh(Q6_W_vcombine_VV(bias, bias), a, Q6_Vh_vsplat_R(sum->a_scale));
  words = Q6_Ww_vmpyacc_WwVhVh(words, b, Q6_Vh_vsplat_R(sum->b_scale));
  return Q6_Vh_vasr_VwVwR_sat(Q6_V_hi_W(words), Q6_V_lo_W(words), sum->shift);
}

static void add(size_t count, const uint8_t *a, const uint8_t *b, const rq_hvx_sum *sum, uint8_t *out) {
  assert(count > 0 && rq_hvx_is_sum(sum));
  const rq_hvx_sum s = *sum;
  for (size_t i = 0; i < count; i += RQ_HVX_BYTES) {
    const pair x = Q6_Wuh_vunpack_Vub(load_some(a + i, count - i));
    const pair y = Q6_Wuh_vunpack_Vub(load_some(b + i, count - i));
    const vector low = scaled_sum(Q6_V_lo_W(x), Q6_V_lo_W(y), &s);
    const vector high = scaled_sum(Q6_V_hi_W(x), Q6_V_hi_W(y), &s);
    store_some(out + i, Q6_Vub_vpack_VhVh_sat(high, low), count - i);
  }
}

/* The last bit to be shifted out is added afterwards, since adding a half first could overflow. */
static inline vector apply_gain(vector x, const rq_hvx_gain *gain) {
  vector y = high_multiply(Q6_Vw_vadd_VwVw_sat(x, splat(gain->before)), splat(gain->mantissa));
  if (gain->shift) {
    const vector half = Q6_V_vand_VV(Q6_Vw_vasr_VwR(y, gain->shift - 1), splat(1));
    y = Q6_Vw_vadd_VwVw(Q6_Vw_vasr_VwR(y, gain->shift), half);
  }
  return Q6_Vw_vadd_VwVw_sat(y, splat(gain->after));
}

static void requantize(size_t count, const int32_t *in, const rq_hvx_gain *gain, uint8_t *out) {
  assert(count > 0 && rq_hvx_is_gain(gain));
  for (size_t i = 0; i < count; i += RQ_HVX_BYTES) {
    vector words[QUARTERS];
    for (size_t q = 0; q < QUARTERS; q++) {
      const size_t at = rq_min_size(i + q * RQ_HVX_WORDS, count - 1);
      words[q] = apply_gain(load_some(in + at, (count - at) * sizeof *in), gain);
    }
    store_some(out + i, to_codes(words[0], words[1], words[2], words[3]), count - i);
  }
}

static void max_pool(const rq_patches *patches, const void *in, float min, float max, void *out) {
  assert(patches->dtype == RQ_UINT8 && min == 0 && max == 255);
  (void)min, (void)max;
  const rq_patches p = *patches;
  for (size_t i = 0; i < p.count; i++)
    for (size_t c = 0; c < p.channels; c += RQ_HVX_BYTES) {
      vector greatest = Q6_V_vzero();
      for (size_t row = 0; row < p.rows; row++)
        for (size_t col = 0; col < p.cols; col++)
          greatest =
              Q6_Vub_vmax_VubVub(greatest, load_some(rq_hvx_pixel(&p, in, i, row, col) + c, p.channels - c));
      store_some((uint8_t *)out + i * p.channels + c, greatest, p.channels - c);
    }
}

static void sum_pool(const rq_patches *patches, const void *in, void *out) {
  assert(patches->dtype == RQ_UINT8);
  const rq_patches p = *patches;
  const vector ones = Q6_Vh_vsplat_R(1);
  for (size_t i = 0; i < p.count; i++)
    for (size_t c = 0; c < p.channels; c += 2 * RQ_HVX_WORDS) {
      const size_t left = p.channels - c;
      pair sums = Q6_W_vcombine_VV(Q6_V_vzero(), Q6_V_vzero());
      for (size_t row = 0; row < p.rows; row++)
        for (size_t col = 0; col < p.cols; col++) {
          const pair codes = Q6_Wuh_vunpack_Vub(load_some(rq_hvx_pixel(&p, in, i, row, col) + c, left));
          sums = Q6_Ww_vmpyacc_WwVhVh(sums, Q6_V_lo_W(codes), ones);
        }
      sums = in_order(sums);
      int32_t *to = (int32_t *)out + i * p.channels + c;
      store_some(to, Q6_V_lo_W(sums), left * sizeof *to);
      if (left > RQ_HVX_WORDS)
        store_some(to + RQ_HVX_WORDS, Q6_V_hi_W(sums), (left - RQ_HVX_WORDS) * sizeof *to);
    }
}

static inline vector finish(vector biased_sums, const rq_hvx_channels *channels) {
  return high_multiply(Q6_Vw_vasl_VwVw(biased_sums, load(channels->shift)), load(channels->mantissa));
}

/* vrmpy adds to each lane the dot product of its four weights with the same four codes. */
static inline __attribute__((always_inline)) void multiply(const rq_hvx_tile *tile, const rq_hvx_panel *panel,
                                                           vector sums[RQ_HVX_TILE_ROWS]) {
  assert(rq_hvx_is_tile(tile));
  typedef uint32_t __attribute__((may_alias)) depth_group;
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++)
    sums[r] = Q6_Vw_vadd_VwVw(load(panel->channels.bias), splat(tile->offsets[r]));
  for (size_t g = 0; g < tile->depth_groups; g++) {
    const vector weights = load(panel->weights[g]);
    for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++)
      sums[r] = Q6_Vuw_vrmpyacc_VuwVubRub(sums[r], weights, ((const depth_group *)tile->rows[r])[g]);
  }
}

static void gemm(const rq_hvx_tile *tile, const rq_hvx_panel *panel, uint8_t *out) {
  vector sums[RQ_HVX_TILE_ROWS];
  multiply(tile, panel, sums);
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++) sums[r] = finish(sums[r], &panel->channels);
  store_some(out, to_codes(sums[0], sums[1], sums[2], sums[3]), RQ_HVX_BYTES);
}

static void gemm_sums(const rq_hvx_tile *tile, const rq_hvx_panel *panel, int32_t *out) {
  vector sums[RQ_HVX_TILE_ROWS];
  multiply(tile, panel, sums);
  for (size_t r = 0; r < RQ_HVX_TILE_ROWS; r++) store_some(out + r * RQ_HVX_WORDS, sums[r], RQ_HVX_BYTES);
}

/* The sums of two vectors of channels, as saturated halfwords. */
static inline vector finish_pair(pair sums, const rq_hvx_channels channels[2]) {
  sums = in_order(sums);
  const vector low = finish(Q6_Vw_vadd_VwVw(Q6_V_lo_W(sums), load(channels[0].bias)), &channels[0]);
  const vector high = finish(Q6_Vw_vadd_VwVw(Q6_V_hi_W(sums), load(channels[1].bias)), &channels[1]);
  return Q6_Vh_vpack_VwVw_sat(high, low);
}

static void depthwise(size_t taps, const uint8_t *const *pixels, size_t first, size_t count,
                      const rq_hvx_filter *filter, uint8_t *out) {
  assert(taps > 0 && count > 0 && count <= RQ_HVX_BYTES);
  enum { HALF = RQ_HVX_BYTES / 2 };
  pair low = Q6_W_vcombine_VV(Q6_V_vzero(), Q6_V_vzero()), high = low;
  for (size_t tap = 0; tap < taps; tap++) {
    const pair codes = Q6_Wuh_vunpack_Vub(load_some(pixels[tap] + first, count));
    low = Q6_Ww_vmpyacc_WwVhVh(low, Q6_V_lo_W(codes), load(filter->weights[tap]));
    high = Q6_Ww_vmpyacc_WwVhVh(high, Q6_V_hi_W(codes), load(filter->weights[tap] + HALF));
  }
  const vector first_half = finish_pair(low, filter->channels);
  const vector second_half = count > HALF ? finish_pair(high, filter->channels + 2) : first_half;
  store_some(out, Q6_Vub_vpack_VhVh_sat(second_half, first_half), count);
}

const rq_hvx_kernels rq_hvx_vector_kernels = {
    "hvx", lookup, add, requantize, max_pool, sum_pool, gemm, gemm_sums, depthwise,
};
