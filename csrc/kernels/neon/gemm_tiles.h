/* The loops of the two NEON GEMM microkernels. The file that includes this one first defines
 *
 *   WIDTH, TILE_ROWS    the register tile: the vectors in a panel, and its rows
 *   DEPTH_GROUP_BYTES   in a panel
 *   add_depth_group     adds the products of one depth group, at offset `at` of each row */

/* `height` rows from row `r` on. */
RQ_INLINE void tile(const rq_gemm_rows *a, const rq_gemm_panels *w, size_t r, int32_t *sums, size_t height) {
  const char *rows[TILE_ROWS], *weights = w->weights;
  int32x4_t acc[TILE_ROWS][WIDTH];
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++) {
    rows[i] = a->rows[r + i];
    for (size_t j = 0; j < WIDTH; j++) acc[i][j] = vld1q_s32(w->start->bias + 4 * j);
  }
  const uint32_t *offset = a->offsets, *end = offset + a->depth_groups;
  do {
    add_depth_group(acc, rows, *offset, weights, height);
    weights += DEPTH_GROUP_BYTES;
  } while (++offset < end);
  RQ_UNROLLED
  for (size_t i = 0; i < height; i++)
    for (size_t j = 0; j < WIDTH; j++) vst1q_s32(sums + (r + i) * RQ_CHANNEL_GROUP + 4 * j, acc[i][j]);
}

RQ_INLINE void tiles(rq_gemm_rows a, rq_gemm_panels w, int32_t *sums) {
  size_t r = 0;
  for (; r + TILE_ROWS <= a.count; r += TILE_ROWS) tile(&a, &w, r, sums, TILE_ROWS);
  for (; r < a.count; r++) tile(&a, &w, r, sums, 1);
}
