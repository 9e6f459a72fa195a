/* Byte look-up in a table of 256, on NEON.
 *
 * One instruction looks up 64 entries, and its extending form leaves the lanes whose index is beyond them. */
#include "kernels/lookup.h"

#include <arm_neon.h>

void rq_lookup_neon(const uint8_t *table, size_t count, const uint8_t *in, uint8_t *out) {
  const uint8x16x4_t first = vld1q_u8_x4(table), second = vld1q_u8_x4(table + 64),
                     third = vld1q_u8_x4(table + 128), fourth = vld1q_u8_x4(table + 192);
  size_t i = 0;
  for (; i + 16 <= count; i += 16) {
    const uint8x16_t index = vld1q_u8(in + i);
    uint8x16_t found = vqtbl4q_u8(first, index);
    found = vqtbx4q_u8(found, second, veorq_u8(index, vdupq_n_u8(64)));
    found = vqtbx4q_u8(found, third, veorq_u8(index, vdupq_n_u8(128)));
    vst1q_u8(out + i, vqtbx4q_u8(found, fourth, veorq_u8(index, vdupq_n_u8(192))));
  }
  rq_lookup_scalar(table, count - i, in + i, out + i);
}
