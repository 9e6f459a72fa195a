/* The loops that three NEON GEMM microkernels share. The file that includes this one first defines
 *
 *   WIDTH, TILE_ROWS    the register tile: the vectors of sums in a row, 4 or 8, and its rows
 *   DEPTH_GROUP_BYTES   in a panel
 *   add_depth_group     adds the products of one depth group, at offset `at` of each row */

/* With 8 vectors, a channel's sum is split between two adjacent lanes. */
enum { CHANNEL_LANES = WIDTH / 4 };

RQ_INLINE int32x4_t first_sums(const int32_t *bias, size_t vector) {
  if (CHANNEL_LANES == 1) return vld1q_s32(bias + 4 * vector);
  return vreinterpretq_s32_u64(vmovl_u32(vld1_u32((const uint32_t *)bias + 2 * vector)));
}

RQ_INLINE int32x4_t four_channels(const int32x4_t *acc) {
  return CHANNEL_LANES == 1 ? acc[0] : vpaddq_s32(acc[0], acc[1]);
}

/* `height` rows from row `r` on. */
RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, int32_t *sums, size_t height) {
  const char *rows[TILE_ROWS], *weights = w->weights;
  int32x4_t acc[TILE_ROWS][WIDTH];
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    rows[i] = a->rows[r + i];
    for (size_t j = 0; j < WIDTH; j++) acc[i][j] = first_sums(w->start->bias, j);
  }
  const uint32_t *offset = a->offsets, *end = offset + a->depth_groups;
  do {
    add_depth_group(acc, rows, *offset, weights, height);
    weights += DEPTH_GROUP_BYTES;
  } while (++offset < end);
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++)
    for (size_t j = 0; j < 4; j++)
      vst1q_s32(sums + (r + i) * RQ_CHANNEL_GROUP + 4 * j, four_channels(acc[i] + CHANNEL_LANES * j));
}

RQ_INLINE void tiles(rq_gemm_rows a, rq_gemm_panels w, int32_t *sums) {
  size_t r = 0;
  for (; r + TILE_ROWS <= a.count; r += TILE_ROWS) tile(&a, &w, r, sums, TILE_ROWS);
  for (; r < a.count; r++) tile(&a, &w, r, sums, 1);
}
