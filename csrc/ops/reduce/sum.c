/* MEAN and SUM. Codes are added exactly and then rescaled; int32 and int64 values wrap, and their mean is
 * rounded toward zero.
 *
 * [LiteRT reduce.cc PrepareMeanOrSum] */
#include "quant/sum.h"

#include <math.h>

#include "kernels/pooling.h"
#include "ops/expect.h"
#include "ops/options.h"
#include "ops/reduce/groups.h"
#include "ops/reduce/reduce.h"

enum {
  TILE = 128, /* outputs that are summed together */
  BUNDLE = 16,
  SAFE_RUN = 1 << 16, /* this many codes cannot overflow an int32_t */
};

typedef struct {
  const rq_pooling_kernel *kernel;
  rq_groups groups;
  rq_sum_scaling scaling;
} sum_plan;

static int conditions_met(const rq_node *node, const rq_groups *groups) {
  const rq_tensor *input = rq_input(node, 0), *axes = rq_input(node, 1), *output = rq_output(node, 0);
  const int rank = input->shape.rank;
  int met = node->op->variant == RQ_REDUCE_MEAN ? RQ_IF_MEAN : RQ_IF_SUM;
  if (rank == 4 && groups->axes == (1 << 1 | 1 << 2))
    met |= RQ_IF_PIXELS | (rq_option_flag(node, "keep_dims") ? RQ_IF_SPATIAL : 0);
  if (input->scale == output->scale && input->zero_point == output->zero_point) met |= RQ_IF_UNCHANGED;
  if (axes->origin == RQ_CONSTANT && groups->axes && axes->count <= 6 && rank <= 6) met |= RQ_IF_STATIC;
  return met;
}

static rq_sum_method choose_method(const rq_node *node, const rq_groups *groups) {
  const int met = conditions_met(node, groups);
  for (size_t i = 0; i < RQ_MAX_SUM_RULES; i++) {
    const rq_sum_rule *rule = &node->target->reduce.sums[i];
    if (rq_dtype_in(rq_input(node, 0)->dtype, rule->types) && !(rule->conditions & ~met)) return rule->method;
  }
  return RQ_SUM_FIXED;
}

rq_status rq_sum_prepare(rq_node *node) {
  const rq_tensor *input = rq_input(node, 0), *output = rq_output(node, 0);
  sum_plan plan = {.kernel = rq_choose_pooling(node->host->cpu)};
  RQ_TRY(rq_prepare_groups(node, &plan.groups));
  plan.scaling = (rq_sum_scaling){.method = choose_method(node, &plan.groups),
                                  .rounding = node->target->rounding,
                                  .dtype = input->dtype,
                                  .is_mean = node->op->variant == RQ_REDUCE_MEAN,
                                  .fuses_multiply_adds = node->target->fuses_multiply_adds,
                                  .length = (int64_t)plan.groups.length,
                                  .channels = (size_t)rq_extent_from_end(&output->shape, 0),
                                  .input_scale = input->scale,
                                  .output_scale = output->scale,
                                  .input_zero_point = input->zero_point,
                                  .output_zero_point = output->zero_point};
  if (rq_dtype_in(input->dtype, RQ_CODES)) {
    RQ_TRY(rq_expect_quantized(node, input));
    RQ_TRY(rq_expect_quantized(node, output));
    if (plan.groups.length) rq_derive_sum_scaling(&plan.scaling);
  }
  if (!rq_dtype_in(input->dtype, RQ_INDICES) && !rq_adds_in_floats(plan.scaling.method))
    node->kernel = plan.kernel->name;
  return rq_store_plan(node, &plan, sizeof plan);
}

/* The mean of nothing is NaN, for which the targets write the integer 0. */
static void fill_empty(const sum_plan *plan, const rq_tensor *output) {
  const bool is_mean = plan->scaling.is_mean, has_zero_point = rq_dtype_in(output->dtype, RQ_CODES);
  for (size_t i = 0; i < output->count; i++) {
    if (output->dtype == RQ_FLOAT32)
      ((float *)output->data)[i] = is_mean ? NAN : 0;
    else
      rq_store_int(output->dtype, output->data, i, !is_mean && has_zero_point ? output->zero_point : 0);
  }
}

/* Sums `length` values from `first` on for each of `count` outputs that are next to each other. */
static void add_up(const sum_plan *plan, const void *first, size_t count, size_t length, void *sums) {
  const rq_dtype dtype = plan->scaling.dtype;
  const size_t inner = plan->groups.inner;
  if (inner == 1)
    plan->kernel->sum_rows(dtype, count, length, plan->groups.length, first, sums);
  else
    plan->kernel->sum(&(rq_patches){dtype, count, .rows = 1, .cols = length, .col_stride = inner, .count = 1},
                      first, sums);
}

static void sum_floats(const sum_plan *plan, const void *first, size_t count, void *out) {
  const size_t length = plan->groups.length;
  add_up(plan, first, count, length, out);
  if (plan->scaling.is_mean)
    plan->kernel->divide(RQ_FLOAT32, count, out, (int32_t)length, -INFINITY, INFINITY, out);
}

/* Pixels with too few channels to fill a vector are read BUNDLE at a time, as one wide pixel. Returns how
 * many that has added to `sums`. */
static size_t add_bundles(const sum_plan *plan, const void *first, size_t channels, int64_t *sums) {
  const size_t bundles = rq_min_size(plan->groups.length / BUNDLE, SAFE_RUN), width = BUNDLE * channels;
  if (channels == 1 || channels != plan->groups.inner || width >= TILE || !bundles) return 0;
  int32_t run[TILE];
  plan->kernel->sum(
      &(rq_patches){plan->scaling.dtype, width, .rows = 1, .cols = bundles, .col_stride = width, .count = 1},
      first, run);
  for (size_t pixel = 0; pixel < BUNDLE; pixel++)
    for (size_t i = 0; i < channels; i++) sums[i] += run[pixel * channels + i];
  return bundles * BUNDLE;
}

static void sum_codes(const sum_plan *plan, const void *first, size_t position, size_t count, void *out) {
  const rq_groups *groups = &plan->groups;
  int64_t sums[TILE] = {0};
  for (size_t done = add_bundles(plan, first, count, sums); done < groups->length; done += SAFE_RUN) {
    int32_t run[TILE];
    add_up(plan, rq_value_at(plan->scaling.dtype, first, done * groups->inner), count,
           rq_min_size(SAFE_RUN, groups->length - done), run);
    for (size_t i = 0; i < count; i++) sums[i] += run[i];
  }
  rq_scale_sums(&plan->scaling, position, count, sums, out);
}

static int64_t sum_integers(const sum_plan *plan, const void *first) {
  uint64_t sum = 0;
  for (size_t i = 0; i < plan->groups.length; i++)
    sum += (uint64_t)rq_load_int(plan->scaling.dtype, first, i * plan->groups.inner);
  return plan->scaling.is_mean ? (int64_t)sum / plan->scaling.length : (int64_t)sum;
}

typedef struct {
  const sum_plan *plan;
  const void *in;
  void *out;
} sum_job;

static void sum_groups(const void *context, size_t begin, size_t end, size_t thread) {
  (void)thread;
  const sum_job *job = context;
  const sum_plan *plan = job->plan;
  const rq_dtype dtype = plan->scaling.dtype;
  const size_t inner = plan->groups.inner;
  for (size_t i = begin, count; i < end; i += count) {
    const void *first = rq_value_at(dtype, job->in, rq_group_start(&plan->groups, i));
    void *out = rq_place_at(dtype, job->out, i);
    count = rq_evenly_spaced_groups(&plan->groups, i, rq_min_size(end - i, TILE));
    if (dtype == RQ_FLOAT32) {
      sum_floats(plan, first, count, out);
    } else if (rq_dtype_in(dtype, RQ_INDICES)) {
      count = 1;
      rq_store_int(dtype, out, 0, sum_integers(plan, first));
    } else if (rq_adds_in_floats(plan->scaling.method)) {
      count = 1;
      rq_store_int(dtype, out, 0, rq_sum_in_floats(&plan->scaling, first, inner));
    } else {
      sum_codes(plan, first, i, count, out);
    }
  }
}

rq_status rq_sum_run(const rq_node *node) {
  const sum_plan *plan = node->plan;
  const rq_tensor *output = rq_output(node, 0);
  if (!plan->groups.length) {
    fill_empty(plan, output);
    return RQ_OK;
  }
  const sum_job job = {plan, rq_grouped_input(node, &plan->groups), output->data};
  const size_t grain = rq_round_up(rq_items_per_task(plan->groups.length), TILE);
  rq_parallel_for(node->host->pool, output->count, grain, sum_groups, &job);
  return RQ_OK;
}
