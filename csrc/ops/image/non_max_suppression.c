/* NON_MAX_SUPPRESSION_V4 and V5: picks boxes by falling score, dropping those that overlap an earlier pick
 * too much. With a sigma above 0, V5 also lowers the scores of those that overlap less. Of equal scores the
 * earliest box comes first, and no box is picked twice. Unused outputs are 0. */
#include <math.h>
#include <string.h>

#include "kernels/ranking.h"
#include "ops/expect.h"
#include "ops/image/boxes.h"
#include "ops/image/image.h"

enum { BOXES, SCORES, MAX_PICKS, MAX_OVERLAP, MIN_SCORE, SIGMA };

/* A box's score, once the first `compared` picks have lowered it. */
typedef struct {
  float score;
  size_t compared;
} standing;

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
  rq_need_scratch(node, (size_t)count * (sizeof(rq_candidate) + sizeof(standing)));
  return RQ_OK;
}

static float scalar(const rq_node *node, size_t input) {
  return rq_input(node, input) ? *(const float *)rq_input(node, input)->data : 0;
}

/* Compares a box with the picks that it has not met, latest first. False if that drops it. */
static bool survives(const rq_node *node, int32_t box, standing *state, const int32_t *picks, size_t picked) {
  const rq_box *boxes = rq_input(node, BOXES)->data;
  const float sigma = scalar(node, SIGMA);
  for (size_t i = picked; i-- > state->compared;) {
    const float overlap = rq_box_overlap(&boxes[box], &boxes[picks[i]]);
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
  rq_ranking ranking = {rq_scratch(node)};
  standing *states = (standing *)(ranking.candidates + scores->count);
  for (size_t i = 0; i < scores->count; i++) {
    states[i] = (standing){((const float *)scores->data)[i]};
    if (states[i].score > scalar(node, MIN_SCORE))
      ranking.candidates[ranking.count++] = (rq_candidate){rq_float_key(states[i].score), (int32_t)i};
  }
  rq_rank(&ranking);

  for (size_t i = 0; i < node->output_count; i++)
    memset(rq_output(node, i)->data, 0, rq_bytes(rq_output(node, i)));
  int32_t *picks = rq_output(node, 0)->data;
  size_t picked = 0;
  while (ranking.count && picked < rq_output(node, 0)->count) {
    const rq_candidate best = ranking.candidates[0];
    standing *state = &states[best.index];
    if (!survives(node, best.index, state, picks, picked)) {
      rq_take_best(&ranking);
    } else if (rq_float_key(state->score) < best.key) {
      rq_demote_best(&ranking, rq_float_key(state->score));
    } else {
      if (rq_input(node, SIGMA)) ((float *)rq_output(node, 1)->data)[picked] = state->score;
      picks[picked++] = rq_take_best(&ranking);
    }
  }
  *(int32_t *)rq_output(node, node->output_count - 1)->data = (int32_t)picked;
  return RQ_OK;
}
