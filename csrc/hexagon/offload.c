#include "hexagon/offload.h"

#include "hexagon/lower/emit.h"
#include "runtime/worker.h"

typedef struct {
  rq_nn_driver *driver;
  void *graph;
  rq_watch *watch;
  rq_nn_tensordef tensors[]; /* the inputs, then the outputs */
} offload_plan;

static bool is_cancelled(void *watch) { return rq_poll(watch) != RQ_OK; }

static rq_nn_call call_of(const rq_node *instruction) {
  return (rq_nn_call){instruction->host->pool, is_cancelled,
                      ((const offload_plan *)instruction->plan)->watch};
}

static void describe(rq_tensor *const *tensors, size_t count, rq_nn_tensordef *defs) {
  for (size_t i = 0; i < count; i++) {
    const int32_t bytes = (int32_t)rq_min_size(rq_bytes(tensors[i]), INT32_MAX);
    defs[i] =
        (rq_nn_tensordef){.data = tensors[i]->data, .data_len = bytes, .data_valid_len = (uint32_t)bytes};
    rq_four_axes(&tensors[i]->shape, defs[i].shape);
  }
}

static rq_status run(const rq_node *instruction) {
  offload_plan *plan = instruction->plan;
  rq_nn_tensordef *outputs = plan->tensors + instruction->input_count;
  describe(instruction->inputs, instruction->input_count, plan->tensors);
  describe(instruction->outputs, instruction->output_count, outputs);
  const rq_nn_arguments arguments = {plan->tensors, instruction->input_count, outputs,
                                     instruction->output_count};
  const rq_nn_call call = call_of(instruction);
  RQ_TRY(plan->driver->execute(plan->graph, &arguments, &call));
  for (size_t i = 0; i < instruction->output_count; i++)
    if (outputs[i].data_valid_len != rq_bytes(instruction->outputs[i]))
      return rq_fail(RQ_DEVICE_FAILED, "the %s driver gave %u bytes for tensor %d \"%s\", which has %zu",
                     plan->driver->name, outputs[i].data_valid_len, instruction->outputs[i]->index,
                     instruction->outputs[i]->spec->name, rq_bytes(instruction->outputs[i]));
  return RQ_OK;
}

static void release(rq_node *instruction) {
  const offload_plan *plan = instruction->plan;
  plan->driver->teardown(plan->graph);
}

static const rq_op PARTITION = {.name = "Hexagon partition", .run = run, .release = release};

static rq_status make_instruction(rq_frame *frame, rq_nn_driver *driver, rq_nn_levels levels,
                                  const rq_listing *listing, const rq_node *first, rq_node **made) {
  const rq_indices inputs = listing->inputs, outputs = listing->outputs;
  rq_node *instruction = *made =
      rq_frame_new_instruction(frame, &PARTITION, first, inputs.count, outputs.count);
  if (!instruction) return RQ_NO_MEMORY;
  for (size_t i = 0; i < inputs.count; i++) instruction->inputs[i] = &frame->tensors[inputs.at[i]];
  for (size_t i = 0; i < outputs.count; i++) instruction->outputs[i] = &frame->tensors[outputs.at[i]];
  if (!outputs.count) return RQ_OK; /* nothing reads its results, so it is never run */

  offload_plan *plan = instruction->plan =
      rq_plan_memory(instruction, 1, sizeof *plan + (inputs.count + outputs.count) * sizeof(rq_nn_tensordef));
  if (!plan) return RQ_NO_MEMORY;
  *plan = (offload_plan){.driver = driver, .watch = &frame->worker->watch};
  const rq_nn_settings settings = {instruction->host->cpu, rq_pool_threads(instruction->host->pool),
                                   instruction->memory.budget, levels};
  const rq_nn_call call = call_of(instruction);
  return rq_load_listing(listing, driver, &settings, &call, &plan->graph);
}

rq_status rq_offload(const rq_lowering *lowering, rq_nn_driver *driver, rq_nn_levels levels,
                     rq_node *const *nodes, size_t count, rq_node **instruction) {
  rq_frame *frame = lowering->frame;
  for (size_t i = 0; i < count; i++) nodes[i]->kernel = "hexagon";
  rq_listing listing = {.memory.budget = frame->memory.budget};
  rq_status status = rq_lower(lowering, nodes, count, frame->mode != RQ_FRAME_FAST, &listing);
  if (status == RQ_OK) status = make_instruction(frame, driver, levels, &listing, nodes[0], instruction);
  rq_free_listing(&listing);
  return status;
}
