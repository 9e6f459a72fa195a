/* Plans and runs convolutions in strips.
 *
 * Each convolution is a stage, and so is an element-wise node, whose window is one row. Going back from a
 * strip of the last stage's output gives the rows that are wanted of each stage before it, which a thread
 * holds in its scratch. Windows overlap, so the next strip wants some of them again. A thread that goes on to
 * that strip keeps those, and any other computes them afresh. */
#include "ops/linear/strips.h"

#include <string.h>

#include "kernels/conv/grid.h"
#include "ops/elementwise.h"
#include "ops/linear/linear.h"

enum {
  MAX_STAGES = 6,
  MIN_BETWEEN_BYTES = 1 << 20, /* with a smaller tensor, strips were measured to gain nothing */
  HELD_BYTES = 256 << 10,      /* by one thread, of all stages together: half of a second-level cache */
};

/* A stage's layer, planned for one shape of strip. Only those near the top and the bottom differ. */
typedef struct shaped_layer {
  rq_layer layer;
  const struct shaped_layer *next;
} shaped_layer;

typedef struct {
  const rq_node *node;
  const rq_layer *whole; /* NULL if the node is element-wise */
  const shaped_layer *layers;
  rq_window rows;
  size_t row_values; /* of its output */
  size_t held_at;    /* in a thread's scratch */
} stage;

typedef struct {
  stage stages[MAX_STAGES];
  size_t stage_count, strip_rows, strip_count; /* of the last stage's output, in one image */
  size_t layer_scratch_at, thread_bytes;
} strips_plan;

/* Where a thread has got to. This lies at the start of its scratch. */
typedef struct {
  rq_interval held[MAX_STAGES];
  size_t next_strip; /* counted through all images */
} progress;

static size_t length(rq_interval rows) { return rows.end - rows.begin; }
static int64_t reach_of(const rq_window *window) {
  return (int64_t)(window->kernel - 1) * window->dilation + 1;
}

static size_t input_row_bytes(const stage *s) {
  const rq_conv *conv = &s->whole->spec.conv;
  return conv->cols.in * conv->in_channels * rq_dtype_size(conv->input_type);
}

static size_t output_row_bytes(const stage *s) {
  return s->row_values * rq_dtype_size(s->node->outputs[0]->dtype);
}

/* What one stage does for one strip: of the rows that are wanted it computes the fresh ones, if there are
 * any, from those that it reads. */
typedef struct {
  rq_interval wanted, fresh, read;
  rq_window window;
} step;

static void list_steps(const strips_plan *plan, size_t strip, const rq_interval *held, step *steps) {
  const size_t height = plan->stages[plan->stage_count - 1].rows.out;
  rq_interval wanted = {strip * plan->strip_rows, rq_min_size((strip + 1) * plan->strip_rows, height)};
  for (size_t k = plan->stage_count; k--; wanted = steps[k].read) {
    rq_window window = plan->stages[k].rows;
    const rq_interval fresh = {rq_min_size(rq_max_size(wanted.begin, held[k].end), wanted.end), wanted.end};
    steps[k] = (step){wanted, fresh};
    if (!length(fresh)) continue;
    const int64_t top = (int64_t)fresh.begin * window.stride - window.pad;
    const int64_t bottom = (int64_t)(fresh.end - 1) * window.stride - window.pad + reach_of(&window);
    steps[k].read = (rq_interval){rq_max(top, 0), rq_min(bottom, window.in)};
    window.in = (int32_t)length(steps[k].read);
    window.out = (int32_t)length(fresh);
    window.pad = (int32_t)rq_max(-top, 0);
    steps[k].window = window;
  }
}

static const rq_layer *layer_for(const stage *s, const rq_window *window) {
  const shaped_layer *shaped = s->layers;
  while (shaped && memcmp(&shaped->layer.spec.conv.rows, window, sizeof *window) != 0) shaped = shaped->next;
  return shaped ? &shaped->layer : NULL;
}

static void run_step(const stage *s, const step *now, size_t image, const void *input, void *output,
                     void *scratch) {
  const size_t first = (image * s->rows.out + now->fresh.begin) * s->row_values;
  if (s->whole)
    rq_run_layer(layer_for(s, &now->window), 0, input, output, scratch, NULL);
  else
    rq_run_elementwise_part(s->node, first, first + length(now->fresh) * s->row_values,
                            s[-1].node->outputs[0], input, output);
}

static void run_strip(const rq_node *node, size_t image, size_t strip, char *scratch) {
  const strips_plan *plan = node->plan;
  rq_interval *held = ((progress *)scratch)->held;
  step steps[MAX_STAGES] = {0};
  list_steps(plan, strip, held, steps);
  const char *input = (const char *)node->inputs[0]->data +
                      (image * plan->stages->rows.in + steps[0].read.begin) * input_row_bytes(plan->stages);
  for (size_t k = 0; k < plan->stage_count; k++) {
    const stage *s = &plan->stages[k];
    const step *now = &steps[k];
    const size_t row_bytes = output_row_bytes(s), kept = now->fresh.begin - now->wanted.begin;
    char *rows = k + 1 < plan->stage_count
                     ? scratch + s->held_at
                     : (char *)node->outputs[0]->data + (image * s->rows.out + now->wanted.begin) * row_bytes;
    if (kept) memmove(rows, rows + (now->wanted.begin - held[k].begin) * row_bytes, kept * row_bytes);
    if (length(now->fresh))
      run_step(s, now, image, input, rows + kept * row_bytes, scratch + plan->layer_scratch_at);
    if (length(now->wanted)) held[k] = now->wanted;
    input = rows;
  }
}

static void run_strips(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_node *node = context;
  const strips_plan *plan = node->plan;
  char *scratch = (char *)rq_scratch(node) + thread * plan->thread_bytes;
  progress *done = (progress *)scratch;
  for (size_t i = begin; i < end; done->next_strip = ++i) {
    if (i != done->next_strip || i % plan->strip_count == 0) *done = (progress){0};
    run_strip(node, i / plan->strip_count, i % plan->strip_count, scratch);
  }
}

static rq_status run(const rq_node *node) {
  const strips_plan *plan = node->plan;
  for (size_t thread = 0; thread < rq_pool_threads(node->host->pool); thread++)
    *(progress *)((char *)rq_scratch(node) + thread * plan->thread_bytes) = (progress){0};
  rq_parallel_for(node->host->pool, plan->stages->whole->spec.conv.batch * plan->strip_count, 1, run_strips,
                  node);
  return RQ_OK;
}

const rq_op rq_strips_op = {.name = "convolutions in strips", .run = run};

/* A dynamic-range layer needs the range of its whole input, and Winograd's tiles want more rows than a strip
 * has. Every window must touch the input, or a strip could read nothing. */
static bool add_convolution(strips_plan *plan, const rq_node *node) {
  const rq_layer *layer = rq_packed_layer_of(node);
  if (!layer || node->op->prepare != rq_conv_prepare || layer->spec.dynamic) return false;
  const rq_conv *conv = &layer->spec.conv;
  const rq_window *rows = &conv->rows;
  const rq_conv_engine engine = layer->plan.layout.engine;
  plan->stages[plan->stage_count++] =
      (stage){node, layer, .rows = *rows, .row_values = conv->cols.out * conv->out_channels};
  return engine != RQ_ENGINE_REFERENCE && engine != RQ_ENGINE_INTEGER_WINOGRAD &&
         engine != RQ_ENGINE_FLOAT_WINOGRAD && rows->pad < reach_of(rows) &&
         (int64_t)(rows->out - 1) * rows->stride - rows->pad < rows->in;
}

static bool add_elementwise(strips_plan *plan, const rq_node *node) {
  const stage *before = &plan->stages[plan->stage_count - 1];
  const rq_window rows = {
      .in = before->rows.out, .out = before->rows.out, .kernel = 1, .stride = 1, .dilation = 1};
  plan->stages[plan->stage_count++] = (stage){node, .rows = rows, .row_values = before->row_values};
  return node->outputs[0]->count == before->node->outputs[0]->count;
}

/* Lays out the rows that a thread holds for strips of `strip_rows`, and returns where they end. Returns
 * SIZE_MAX if a stage would keep more rows than it computes, since moving them would undo the gain. */
static size_t lay_out_rows(strips_plan *plan, size_t strip_rows) {
  size_t end = rq_size_aligned(sizeof(progress)), wanted = strip_rows, fresh = strip_rows;
  for (size_t k = plan->stage_count - 1; k > 0; k--) {
    const rq_window *window = &plan->stages[k].rows;
    wanted = rq_size_sum(rq_size_product(wanted - 1, window->stride), reach_of(window));
    fresh = rq_size_product(fresh, window->stride);
    if (wanted / 2 > fresh) return SIZE_MAX;
    plan->stages[k - 1].held_at = end;
    end = rq_size_sum(end, rq_size_aligned(rq_size_product(wanted, output_row_bytes(&plan->stages[k - 1]))));
  }
  return end;
}

/* Takes the tallest strips that fit and that the threads can share evenly, with at least two for each. */
static bool cut_into_strips(strips_plan *plan, size_t threads) {
  const size_t height = plan->stages[plan->stage_count - 1].rows.out;
  size_t rows = rq_min_size(height / (2 * threads), HELD_BYTES / output_row_bytes(plan->stages));
  while (rows && lay_out_rows(plan, rows) > HELD_BYTES) rows--;
  if (!rows) return false;
  rows = rq_divide_up(height, rq_round_up(rq_divide_up(height, rows), threads));
  plan->strip_rows = rows;
  plan->strip_count = rq_divide_up(height, rows);
  plan->layer_scratch_at = lay_out_rows(plan, rows);
  return plan->layer_scratch_at <= HELD_BYTES;
}

/* A layer that expands its input starts afresh, so that strips end where the tensors are smallest. */
static bool outline(const rq_node *first, const rq_node *second, strips_plan *plan) {
  const rq_tensor *between = first->outputs[0];
  const bool is_elementwise = rq_plain_plan_of(second);
  if (rq_bytes(between) < MIN_BETWEEN_BYTES) return false;
  if (!is_elementwise && (second->op->prepare != rq_conv_prepare || second->inputs[0] != between ||
                          rq_bytes(second->outputs[0]) > rq_bytes(between)))
    return false;
  *plan = (strips_plan){0};
  if (first->op == &rq_strips_op) {
    *plan = *(const strips_plan *)first->plan;
    if (plan->stage_count == MAX_STAGES) return false;
    for (size_t k = 0; k < MAX_STAGES; k++) plan->stages[k].layers = NULL;
  } else if (!add_convolution(plan, first)) {
    return false;
  }
  return (is_elementwise ? add_elementwise : add_convolution)(plan, second) &&
         cut_into_strips(plan, rq_pool_threads(second->host->pool));
}

bool rq_can_run_in_strips(const rq_node *first, const rq_node *second) {
  strips_plan plan;
  return outline(first, second, &plan);
}

/* Gives `s` a layer for `window`, unless it has one. It finds the weights that the stage's node has packed.
 */
static rq_status plan_layer(rq_node *strips, stage *s, const rq_window *window) {
  if (!s->whole || layer_for(s, window)) return RQ_OK;
  shaped_layer *shaped = rq_plan_memory(strips, 1, sizeof *shaped);
  if (!shaped) return RQ_NO_MEMORY;
  rq_layer_spec spec = s->whole->spec;
  spec.conv.batch = 1;
  spec.conv.rows = *window;
  spec.serial = true;
  shaped->next = s->layers;
  s->layers = shaped;
  strips->shared = s->node->shared;
  return rq_plan_layer(strips, &spec, &shaped->layer);
}

/* Plans the layers of a strip for a thread that holds these rows, and updates them. */
static rq_status plan_strip(rq_node *strips, strips_plan *plan, size_t strip, rq_interval *held) {
  step steps[MAX_STAGES] = {0};
  list_steps(plan, strip, held, steps);
  for (size_t k = 0; k < plan->stage_count; k++) {
    if (length(steps[k].fresh)) RQ_TRY(plan_layer(strips, &plan->stages[k], &steps[k].window));
    if (length(steps[k].wanted)) held[k] = steps[k].wanted;
  }
  return RQ_OK;
}

rq_status rq_plan_strips(rq_node *strips, const rq_node *first, const rq_node *second) {
  const size_t threads = rq_pool_threads(strips->host->pool);
  strips_plan plan;
  if (!outline(first, second, &plan)) return RQ_OK;
  progress going_on = {0};
  for (size_t strip = 0; strip < plan.strip_count; strip++) {
    RQ_TRY(plan_strip(strips, &plan, strip, going_on.held));
    if (threads > 1) RQ_TRY(plan_strip(strips, &plan, strip, (progress){0}.held));
  }
  size_t layer_scratch = 0;
  for (const stage *s = plan.stages; s < plan.stages + plan.stage_count; s++) {
    for (const shaped_layer *shaped = s->layers; shaped; shaped = shaped->next) {
      if (shaped->layer.plan.layout.engine != s->whole->plan.layout.engine) return RQ_OK;
      layer_scratch = rq_max_size(layer_scratch, shaped->layer.scratch_bytes);
    }
  }
  plan.thread_bytes = rq_size_sum(plan.layer_scratch_at, layer_scratch);
  rq_need_scratch(strips, rq_size_product(plan.thread_bytes, threads));
  strips->kernel = "strips";
  return rq_store_plan(strips, &plan, sizeof plan);
}
