/* NON_MAX_SUPPRESSION_V4 and V5: picks boxes by falling score, dropping those that overlap an earlier pick
 * too much. With a sigma above 0, V5 also lowers the scores of those that overlap less. Unused outputs are 0.
 *
 * Dequantized scores tie all the time, and in LiteRT the shape of its heap decides between them. So the queue
 * here moves as that one does (libstdc++'s), and a pick goes back into it, to be dropped later for
 * overlapping itself. A box without area overlaps nothing, and so is picked again. */
#include <math.h>
#include <string.h>

#include "ops/expect.h"
#include "ops/image/boxes.h"
#include "ops/image/image.h"

enum { BOXES, SCORES, MAX_PICKS, MAX_OVERLAP, MIN_SCORE, SIGMA };

/* A box's score, once the first `compared` picks have lowered it. */
typedef struct {
  float score;
  int32_t box;
  size_t compared;
} standing;

typedef struct {
  standing *heap;
  size_t count;
} queue;

static void rise(standing *heap, size_t at, standing entry) {
  for (; at && heap[(at - 1) / 2].score < entry.score; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  heap[at] = entry;
}

static void enqueue(queue *q, standing entry) { rise(q->heap, q->count++, entry); }

/* The gap sinks to a leaf, to the right on ties, and the last entry rises from there. */
static standing take_best(queue *q) {
  const standing best = q->heap[0], last = q->heap[--q->count];
  size_t gap = 0;
  for (size_t child = 1; child < q->count; gap = child, child = 2 * gap + 1) {
    child += child + 1 < q->count && q->heap[child + 1].score >= q->heap[child].score;
    q->heap[gap] = q->heap[child];
  }
  rise(q->heap, gap, last);
  return best;
}

rq_status rq_non_max_suppression_prepare(rq_node *node) {
  const rq_tensor *boxes = rq_input(node, BOXES);
  RQ_TRY(rq_expect_rank(node, boxes, 2, 2));
  const int32_t count = boxes->shape.dims[0];
  RQ_TRY(rq_expect_shape(node, boxes, &(rq_shape){2, {count, 4}}));
  RQ_TRY(rq_expect_dtype(node, rq_input(node, SCORES), RQ_F32));
  RQ_TRY(rq_expect_shape(node, rq_input(node, SCORES), &(rq_shape){1, {count}}));
  for (size_t i = MAX_OVERLAP; i < node->input_count; i++) {
    RQ_TRY(rq_expect_dtype(node, rq_input(node, i), RQ_F32));
    RQ_TRY(rq_expect_count(node, rq_input(node, i), 1));
  }
  int64_t max_picks;
  rq_shape picks = {0};
  RQ_TRY(rq_read_int(node, rq_input(node, MAX_PICKS), &max_picks));
  RQ_TRY(rq_append_axis(node, &picks, max_picks));

  /* The outputs are the picks, in V5 their scores, and their number. */
  for (size_t i = 0; i < node->output_count; i++) {
    const bool is_last = i + 1 == node->output_count;
    RQ_TRY(rq_expect_dtype(node, rq_output(node, i), i == 0 || is_last ? RQ_I32 : RQ_F32));
    RQ_TRY(rq_define_output(node, i, is_last ? &(rq_shape){0} : &picks));
  }
  rq_need_scratch(node, (size_t)count * sizeof(standing));
  return RQ_OK;
}

static float scalar(const rq_node *node, size_t input) {
  return rq_input(node, input) ? *(const float *)rq_input(node, input)->data : 0;
}

/* Compares a box with the picks that it has not met, latest first. False if that drops it. */
static bool survives(const rq_node *node, standing *state, const int32_t *picks, size_t picked) {
  const rq_box *boxes = rq_input(node, BOXES)->data;
  const float sigma = scalar(node, SIGMA);
  for (size_t i = picked; i-- > state->compared;) {
    const float overlap = rq_box_overlap(&boxes[state->box], &boxes[picks[i]]);
    if (sigma > 0) state->score *= expf(-0.5F / sigma * overlap * overlap);
    if (overlap >= scalar(node, MAX_OVERLAP) || !(state->score > scalar(node, MIN_SCORE))) return false;
  }
  state->compared = picked;
  return true;
}

rq_status rq_non_max_suppression_run(const rq_node *node) {
  if (scalar(node, SIGMA) < 0)
    return rq_bad_data(node, rq_input(node, SIGMA), "sigma is %g; it cannot be negative",
                       scalar(node, SIGMA));
  const rq_tensor *scores = rq_input(node, SCORES);
  const float *values = scores->data;
  queue waiting = {rq_scratch(node)};
  for (size_t i = 0; i < scores->count; i++)
    if (values[i] > scalar(node, MIN_SCORE)) enqueue(&waiting, (standing){values[i], (int32_t)i});
  const size_t limit = rq_min_size(waiting.count, rq_output(node, 0)->count);

  for (size_t i = 0; i < node->output_count; i++)
    memset(rq_output(node, i)->data, 0, rq_bytes(rq_output(node, i)));
  int32_t *picks = rq_output(node, 0)->data;
  size_t picked = 0;
  while (waiting.count && picked < limit) {
    standing best = take_best(&waiting);
    const float before = best.score;
    if (!survives(node, &best, picks, picked)) continue;
    if (best.score == before) {
      if (rq_input(node, SIGMA)) ((float *)rq_output(node, 1)->data)[picked] = best.score;
      picks[picked++] = best.box;
    }
    enqueue(&waiting, best);
  }
  *(int32_t *)rq_output(node, node->output_count - 1)->data = (int32_t)picked;
  return RQ_OK;
}
