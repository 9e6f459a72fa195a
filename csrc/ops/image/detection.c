/* TFLite_Detection_PostProcess: decodes an SSD's boxes from their anchors and suppresses those that overlap.
 *
 * The fast method suppresses once, by each box's best class; the regular one within each class. Only boxes
 * that come up for a pick are decoded. Of equal scores the lower class comes first, then the earlier box.
 * Unused outputs are 0. */
#include <math.h>
#include <string.h>

#include "kernels/arg_max.h"
#include "kernels/ranking.h"
#include "kernels/values.h"
#include "ops/expect.h"
#include "ops/image/boxes.h"
#include "ops/image/image.h"
#include "ops/options.h"

enum { ENCODINGS, PREDICTIONS, ANCHORS };
enum { BOXES, CLASSES, SCORES, COUNT };
enum { Y, X, HEIGHT, WIDTH, COORDINATES };
enum { LANES = 8 }; /* of the vectors in which LiteRT dequantizes scores */

typedef struct {
  size_t boxes, classes;
  size_t background; /* 1 if each box's predictions start with one for no object, else 0 */
  size_t max_detections, labels_per_box;
  size_t max_picks; /* in one round of suppression */
  bool regular;
  float min_score, max_overlap, scales[COORDINATES];
  rq_arg_max_fn *search;

  /* Working memory. */
  rq_candidate *candidates; /* for each box */
  int32_t *picks;           /* for each box */
  rq_box *picked_boxes;     /* for each pick */
  rq_candidate *finalists;  /* for each class, and if regular, each of its picks */
} detection_plan;

static rq_status check_tensors(const rq_node *node) {
  const rq_tensor *encodings = rq_input(node, ENCODINGS), *predictions = rq_input(node, PREDICTIONS);
  for (size_t i = 0; i < node->input_count; i++) {
    const rq_tensor *input = rq_input(node, i);
    RQ_TRY(rq_expect_dtype(node, input, node->op->types));
    if (input->dtype != RQ_FLOAT32) RQ_TRY(rq_expect_quantized(node, input));
  }
  for (size_t i = 0; i < node->output_count; i++) RQ_TRY(rq_expect_dtype(node, rq_output(node, i), RQ_F32));
  RQ_TRY(rq_expect_rank(node, encodings, 3, 3));
  RQ_TRY(rq_expect_rank(node, predictions, 3, 3));
  const int32_t boxes = rq_extent_from_end(&encodings->shape, 1),
                width = rq_extent_from_end(&encodings->shape, 0);
  RQ_TRY(rq_expect_shape(node, encodings, &(rq_shape){3, {1, boxes, (int32_t)rq_max(width, COORDINATES)}}));
  RQ_TRY(rq_expect_shape(node, predictions,
                         &(rq_shape){3, {1, boxes, rq_extent_from_end(&predictions->shape, 0)}}));
  return rq_expect_shape(node, rq_input(node, ANCHORS), &(rq_shape){2, {boxes, COORDINATES}});
}

static rq_status read_count(const rq_node *node, const char *name, int32_t fallback, size_t *count) {
  const int32_t value = rq_option_int(node, name, fallback);
  *count = (size_t)value;
  return value < 1 ? rq_invalid(node, NULL, "%s is %d; it must be at least 1", name, value) : RQ_OK;
}

static rq_status read_options(const rq_node *node, detection_plan *plan) {
  static const char *const scale_names[] = {"y_scale", "x_scale", "h_scale", "w_scale"};
  for (size_t i = 0; i < COORDINATES; i++) plan->scales[i] = rq_option_float(node, scale_names[i], 0);
  plan->regular = rq_option_flag(node, "use_regular_nms");
  plan->min_score = rq_option_float(node, "nms_score_threshold", 0);
  plan->max_overlap = rq_option_float(node, "nms_iou_threshold", 0);
  if (!(plan->max_overlap > 0 && plan->max_overlap <= 1))
    return rq_invalid(node, NULL, "nms_iou_threshold is %g; it must be in (0, 1]", plan->max_overlap);
  RQ_TRY(read_count(node, "num_classes", 0, &plan->classes));
  RQ_TRY(read_count(node, "max_detections", 0, &plan->max_detections));
  RQ_TRY(read_count(node, "max_classes_per_detection", 0, &plan->labels_per_box));
  size_t per_class = SIZE_MAX;
  if (plan->regular) RQ_TRY(read_count(node, "detections_per_class", 100, &per_class));
  plan->max_picks = rq_min_size(rq_min_size(per_class, plan->max_detections), plan->boxes);
  return RQ_OK;
}

rq_status rq_detection_prepare(rq_node *node) {
  RQ_TRY(check_tensors(node));
  const rq_tensor *predictions = rq_input(node, PREDICTIONS);
  detection_plan plan = {.boxes = (size_t)predictions->shape.dims[1],
                         .search = rq_choose_arg_max(node->host->cpu)->search};
  RQ_TRY(read_options(node, &plan));
  plan.background = (size_t)predictions->shape.dims[2] - plan.classes;
  if (plan.background > 1)
    return rq_invalid(node, predictions, "its last axis must be num_classes, %zu, or one more", plan.classes);

  rq_shape shape = {1, {1}};
  RQ_TRY(rq_define_output(node, COUNT, &shape));
  RQ_TRY(rq_append_axis(node, &shape, (int64_t)(plan.max_detections * plan.labels_per_box)));
  RQ_TRY(rq_define_output(node, CLASSES, &shape));
  RQ_TRY(rq_define_output(node, SCORES, &shape));
  RQ_TRY(rq_append_axis(node, &shape, COORDINATES));
  RQ_TRY(rq_define_output(node, BOXES, &shape));

  const size_t finalists = plan.classes * (plan.regular ? plan.max_picks : plan.boxes > 0);
  plan.candidates = rq_plan_memory(node, plan.boxes, sizeof *plan.candidates);
  plan.picks = rq_plan_memory(node, plan.boxes, sizeof *plan.picks);
  plan.picked_boxes = rq_plan_memory(node, plan.max_picks, sizeof *plan.picked_boxes);
  plan.finalists = rq_plan_memory(node, finalists, sizeof *plan.finalists);
  if (!plan.candidates || !plan.picks || !plan.picked_boxes || !plan.finalists) return RQ_NO_MEMORY;
  return rq_store_plan(node, &plan, sizeof plan);
}

static float real_value(const rq_tensor *tensor, size_t i) {
  const float value = rq_load_value(tensor->dtype, tensor->data, i);
  return tensor->dtype == RQ_FLOAT32 ? value : (value - (float)tensor->zero_point) * tensor->scale;
}

static float score_of(const rq_node *node, size_t box, size_t label) {
  const detection_plan *plan = node->plan;
  const rq_tensor *scores = rq_input(node, PREDICTIONS);
  const size_t i = box * (plan->background + plan->classes) + plan->background + label;
  if (scores->dtype == RQ_FLOAT32 || !node->target->image.scores_in_vectors ||
      i / LANES == scores->count / LANES)
    return real_value(scores, i);
  return rq_multiply_add(node->target->fuses_multiply_adds, rq_load_value(scores->dtype, scores->data, i),
                         scores->scale, -(float)scores->zero_point * scores->scale);
}

/* An encoding shifts its anchor's centre in units of its size, and holds the logarithm of the new size. */
static rq_box decode_box(const rq_node *node, size_t box) {
  const detection_plan *plan = node->plan;
  const rq_tensor *encodings = rq_input(node, ENCODINGS);
  double change[COORDINATES], anchor[COORDINATES];
  for (size_t i = 0; i < COORDINATES; i++) {
    change[i] = (double)real_value(encodings, box * (size_t)encodings->shape.dims[2] + i) / plan->scales[i];
    anchor[i] = real_value(rq_input(node, ANCHORS), box * COORDINATES + i);
  }
  const float y = (float)(change[Y] * anchor[HEIGHT] + anchor[Y]),
              x = (float)(change[X] * anchor[WIDTH] + anchor[X]);
  const float half_height = (float)(exp(change[HEIGHT]) / 2 * anchor[HEIGHT]);
  const float half_width = (float)(exp(change[WIDTH]) / 2 * anchor[WIDTH]);
  return (rq_box){y - half_height, x - half_width, y + half_height, x + half_width};
}

static void nominate(const detection_plan *plan, rq_ranking *ranking, size_t index, float score) {
  if (score >= plan->min_score)
    ranking->candidates[ranking->count++] = (rq_candidate){rq_float_key(score), (int32_t)index};
}

/* Fills plan->picks from the nominated boxes, and returns how many there are. */
static size_t suppress(const rq_node *node, rq_ranking *ranking) {
  const detection_plan *plan = node->plan;
  size_t picked = 0;
  rq_rank(ranking);
  while (ranking->count && picked < plan->max_picks) {
    plan->picks[picked] = rq_take_best(ranking);
    const rq_box box = plan->picked_boxes[picked] = decode_box(node, (size_t)plan->picks[picked]);
    bool is_clear = true;
    for (size_t i = 0; is_clear && i < picked; i++)
      is_clear = !(rq_box_overlap(&plan->picked_boxes[i], &box) > plan->max_overlap);
    picked += is_clear;
  }
  return picked;
}

static void report(const rq_node *node, size_t slot, size_t box, size_t label) {
  ((rq_box *)rq_output(node, BOXES)->data)[slot] = decode_box(node, box);
  ((float *)rq_output(node, CLASSES)->data)[slot] = (float)label;
  ((float *)rq_output(node, SCORES)->data)[slot] = score_of(node, box, label);
}

static size_t detect_fast(const rq_node *node) {
  const detection_plan *plan = node->plan;
  const rq_tensor *predictions = rq_input(node, PREDICTIONS);
  int32_t *best_labels = plan->picks;
  const rq_arg_max search = {predictions->dtype, .count = plan->boxes,
                             .run_stride = plan->background + plan->classes, .length = plan->classes,
                             .stride = 1};
  plan->search(&search, rq_value_at(predictions->dtype, predictions->data, plan->background), best_labels);
  rq_ranking boxes = {plan->candidates};
  for (size_t box = 0; box < plan->boxes; box++) {
    float best = score_of(node, box, (size_t)best_labels[box]);
    const bool meets_tail =
        (plan->boxes - 1 - box) * search.run_stride < LANES; /* where codes do not decide */
    for (size_t label = 0; meets_tail && label < plan->classes; label++) {
      const float score = score_of(node, box, label);
      if (score > best) best = score;
    }
    nominate(plan, &boxes, box, best);
  }

  const size_t picked = suppress(node, &boxes);
  for (size_t pick = 0; pick < picked; pick++) {
    const size_t box = (size_t)plan->picks[pick];
    rq_ranking labels = {plan->finalists, plan->classes};
    for (size_t label = 0; label < plan->classes; label++)
      labels.candidates[label] = (rq_candidate){rq_float_key(score_of(node, box, label)), (int32_t)label};
    rq_rank(&labels);
    for (size_t i = 0; i < plan->labels_per_box && labels.count; i++)
      report(node, pick * plan->labels_per_box + i, box, (size_t)rq_take_best(&labels));
  }
  return picked;
}

static size_t detect_regular(const rq_node *node) {
  const detection_plan *plan = node->plan;
  rq_ranking finalists = {plan->finalists};
  for (size_t label = 0; label < plan->classes; label++) {
    rq_ranking boxes = {plan->candidates};
    for (size_t box = 0; box < plan->boxes; box++) nominate(plan, &boxes, box, score_of(node, box, label));
    const size_t picked = suppress(node, &boxes);
    for (size_t pick = 0; pick < picked; pick++) {
      const size_t box = (size_t)plan->picks[pick];
      nominate(plan, &finalists, label * plan->boxes + box, score_of(node, box, label));
    }
  }
  rq_rank(&finalists);
  const size_t count = rq_min_size(finalists.count, plan->max_detections);
  for (size_t slot = 0; slot < count; slot++) {
    const size_t best = (size_t)rq_take_best(&finalists);
    report(node, slot, best % plan->boxes, best / plan->boxes);
  }
  return count;
}

rq_status rq_detection_run(const rq_node *node) {
  const detection_plan *plan = node->plan;
  for (size_t i = 0; i < node->output_count; i++)
    memset(rq_output(node, i)->data, 0, rq_bytes(rq_output(node, i)));
  if (plan->boxes)
    *(float *)rq_output(node, COUNT)->data =
        (float)(plan->regular ? detect_regular(node) : detect_fast(node));
  return RQ_OK;
}
