/* Reads weights of any type and order as depth groups, and derives the bias and epilogue from them. */
#include "kernels/conv/integer/packer.h"

#include <string.h>

#include "base/dtype.h"

void rq_start_packer(rq_packer *packer, const rq_conv *conv, size_t first, size_t count) {
  assert(count >= 1 && count <= RQ_CHANNEL_GROUP && first + count <= conv->out_channels);
  const size_t depth = conv->in_channels / conv->groups * conv->rows.kernel * conv->cols.kernel;
  *packer = (rq_packer){.conv = conv,
                        .first = first,
                        .count = count,
                        .channel_stride = conv->weights_by_row ? 1 : depth,
                        .value_stride = conv->weights_by_row ? conv->out_channels : 1};
  for (size_t i = 0; conv->weight_zero_points && i < RQ_DEPTH_GROUP * count; i++)
    packer->zero_points[i] = (int16_t)conv->weight_zero_points[first + i / RQ_DEPTH_GROUP];
}

static void gather_bytes(const rq_packer *p, const uint8_t *from, size_t values, uint8_t *restrict bytes) {
  const bool full = values == RQ_DEPTH_GROUP && p->count == RQ_CHANNEL_GROUP;
  if (full && p->value_stride == 1) {
    for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++)
      memcpy(bytes + RQ_DEPTH_GROUP * c, from + c * p->channel_stride, RQ_DEPTH_GROUP);
  } else if (full) {
    for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++)
      for (size_t k = 0; k < RQ_DEPTH_GROUP; k++)
        bytes[RQ_DEPTH_GROUP * c + k] = from[c + k * p->value_stride];
  } else {
    for (size_t i = 0; i < RQ_DEPTH_GROUP_WEIGHTS; i++) bytes[i] = (uint8_t)p->zero_points[i];
    for (size_t c = 0; c < p->count; c++)
      for (size_t k = 0; k < values; k++)
        bytes[RQ_DEPTH_GROUP * c + k] = from[c * p->channel_stride + k * p->value_stride];
  }
}

static void read_digits(rq_packer *p, const int16_t *from, size_t values, size_t digit, int16_t *weights) {
  memset(weights, 0, RQ_DEPTH_GROUP_WEIGHTS * sizeof *weights);
  for (size_t c = 0; c < p->count; c++) {
    for (size_t k = 0; k < values; k++) {
      const int32_t weight =
          from[c * p->channel_stride + k * p->value_stride] - p->zero_points[RQ_DEPTH_GROUP * c];
      weights[RQ_DEPTH_GROUP * c + k] = (int16_t)(digit ? weight >> 8 : weight & 0xff);
      if (digit) p->wide_sum[c] += weight;
    }
  }
}

void rq_read_depth_group(rq_packer *packer, size_t index, size_t values, size_t digit,
                         int16_t *restrict weights) {
  assert(values <= RQ_DEPTH_GROUP && digit < rq_weight_digits(packer->conv));
  const rq_conv *conv = packer->conv;
  const size_t at = packer->first * packer->channel_stride + index * packer->value_stride;
  if (conv->weight_type == RQ_INT16) {
    read_digits(packer, (const int16_t *)conv->weights + at, values, digit, weights);
    return;
  }
  uint8_t bytes[RQ_DEPTH_GROUP_WEIGHTS];
  gather_bytes(packer, (const uint8_t *)conv->weights + at, values, bytes);
  const uint8_t sign = conv->weight_type == RQ_INT8 ? 0x80 : 0;
  for (size_t i = 0; i < RQ_DEPTH_GROUP_WEIGHTS; i++) {
    const int16_t weight = (int16_t)((bytes[i] ^ sign) - sign - packer->zero_points[i]),
                  negated = (int16_t)-weight;
    weights[i] = weight;
    packer->sum[i] += weight;
    packer->magnitude[i] += (uint16_t)(weight > negated ? weight : negated);
  }
}

void rq_write_bytes(const rq_packer *packer, const int16_t *restrict weights, uint8_t *restrict to) {
  const uint8_t flip = packer->conv->weight_type == RQ_UINT8 ? 0x80 : 0;
  for (size_t i = 0; i < RQ_DEPTH_GROUP_WEIGHTS; i++)
    to[i] = (uint8_t)(weights[i] + packer->zero_points[i]) ^ flip;
}

void rq_write_words(const int16_t *restrict weights, int16_t *restrict to, rq_excess *restrict if_paired) {
  int16_t *first = to, *last = to + 2 * RQ_CHANNEL_GROUP;
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    memcpy(first + 2 * c, weights + RQ_DEPTH_GROUP * c, 2 * sizeof *weights);
    memcpy(last + 2 * c, weights + RQ_DEPTH_GROUP * c + 2, 2 * sizeof *weights);
  }
  for (size_t i = 0; i < 2 * RQ_CHANNEL_GROUP; i++) if_paired->parts[i] += (uint32_t)(first[i] * last[i]);
}

void rq_write_signs_apart(const int16_t *restrict weights, uint8_t *restrict to, rq_excess *restrict excess) {
  for (size_t i = 0; i < RQ_DEPTH_GROUP_WEIGHTS; i++) {
    assert(weights[i] >= INT8_MIN && weights[i] <= INT8_MAX);
    to[i] = (uint8_t)(weights[i] < 0 ? -weights[i] : weights[i]);
    to[RQ_DEPTH_GROUP_WEIGHTS + i] = weights[i] < 0 ? 0xff : 0;
  }
  for (size_t i = 0; i < 2 * RQ_CHANNEL_GROUP; i++) {
    const int32_t even = weights[2 * i], odd = weights[2 * i + 1];
    excess->parts[i] += (uint32_t)((even < 0 ? even : 0) + (odd < 0 ? odd : 0));
  }
}

static int64_t channel_total(const int32_t *per_weight, size_t c) {
  const int32_t *own = per_weight + RQ_DEPTH_GROUP * c;
  return (int64_t)own[0] + own[1] + own[2] + own[3];
}

static int64_t bias_of(const rq_packer *p, size_t c) {
  const int64_t bias = p->conv->bias && c < p->count ? ((const int64_t *)p->conv->bias)[p->first + c] : 0;
  return p->conv->wide_accumulator ? bias : rq_wrap32(bias);
}

/* No accumulator of the panel is larger in magnitude. */
static uint64_t accumulator_bound(const rq_packer *p) {
  const rq_conv *conv = p->conv;
  if (rq_weight_digits(conv) > 1) return UINT64_MAX;
  const int64_t largest_input = rq_max(rq_dtype_max(conv->input_type) - conv->input_zero_point,
                                       conv->input_zero_point - rq_dtype_min(conv->input_type));
  int64_t bound = 0;
  for (size_t c = 0; c < p->count; c++) {
    const int64_t bias = rq_clamp(bias_of(p, c), INT32_MIN, INT32_MAX);
    bound = rq_max(bound, rq_max(bias, -bias) + largest_input * channel_total(p->magnitude, c));
  }
  if (bound < INT32_MAX) return (uint64_t)bound;
  return conv->wide_accumulator ? UINT64_MAX : (uint64_t)1 << 31;
}

void rq_finish_packer(const rq_packer *packer, int32_t staged_zero_point, rq_cpu cpu, rq_epilogue *epilogue,
                      int64_t *bias) {
  const rq_conv *conv = packer->conv;
  rq_pack_epilogue(epilogue, &conv->requant, conv->output_type, packer->first, packer->count,
                   accumulator_bound(packer), cpu);
  for (size_t c = 0; c < RQ_CHANNEL_GROUP; c++) {
    const int64_t correction = staged_zero_point * (channel_total(packer->sum, c) + packer->wide_sum[c]);
    bias[c] = (int64_t)((uint64_t)bias_of(packer, c) - (uint64_t)correction);
  }
}
