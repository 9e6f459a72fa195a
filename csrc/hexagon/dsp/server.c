/* The program that the emulator runs: it serves one graph, until the channel closes. */
#include <string.h>

#include "base/numbers.h"
#include "base/status.h"
#include "hexagon/dsp/protocol.h"
#include "hexagon/dsp/runtime/system.h"
#include "hexagon/executor/executor.h"
#include "requant/requant.h"

static rq_budget budget;
static rq_nn_graph *graph;
static uint8_t *shared;
static size_t shared_bytes;

static rq_status map_shared(size_t bytes) {
  if (bytes == shared_bytes) return RQ_OK;
  if (shared) rq_dsp_unmap(shared, shared_bytes);
  shared = bytes ? rq_dsp_map(bytes, RQ_DSP_SHARED_FD) : NULL;
  shared_bytes = shared ? bytes : 0;
  return bytes == shared_bytes ? RQ_OK : rq_fail(RQ_NO_MEMORY, "the DSP cannot map %zu bytes", bytes);
}

static rq_status append(const rq_dsp_record *record) {
  if (record->is_constant) {
    rq_nn_const_def constant = {.id = record->id, .data = record + 1, .bytes = record->bytes};
    memcpy(constant.shape, record->shape, sizeof constant.shape);
    return rq_nn_append_const(graph, &constant);
  }
  const rq_nn_input *inputs = (const rq_nn_input *)(record + 1);
  const rq_nn_output *outputs = (const rq_nn_output *)(inputs + record->input_count);
  return rq_nn_append_node(graph, &(rq_nn_node_def){record->id, record->op, record->padding, inputs,
                                                    record->input_count, outputs, record->output_count});
}

static rq_status prepare(const rq_dsp_request *request) {
  budget.limit = request->memory_limit;
  RQ_TRY(rq_nn_create(&(rq_nn_settings){.cpu = request->cpu, .budget = &budget}, &graph));
  for (size_t at = 0; at < shared_bytes;) {
    const rq_dsp_record *record = (const rq_dsp_record *)(shared + at);
    RQ_TRY(append(record));
    at += sizeof *record + rq_round_up(record->bytes, 4);
  }
  return rq_nn_prepare(graph);
}

static rq_status execute(const rq_dsp_request *request) {
  static rq_buffer room;
  const size_t count = request->input_count + request->output_count;
  RQ_TRY(rq_buffer_reserve(&room, &budget, count * sizeof(rq_nn_tensordef)));
  rq_nn_tensordef *defs = room.data;
  rq_dsp_tensor *tensors = (rq_dsp_tensor *)shared;
  for (size_t i = 0; i < count; i++) {
    defs[i] = (rq_nn_tensordef){.data = shared + tensors[i].offset, .data_len = (int32_t)tensors[i].bytes};
    memcpy(defs[i].shape, tensors[i].shape, sizeof defs[i].shape);
  }
  const rq_nn_arguments arguments = {defs, request->input_count, defs + request->input_count,
                                     request->output_count};
  RQ_TRY(rq_nn_execute(graph, &arguments, &(rq_nn_call){0}));
  for (size_t i = request->input_count; i < count; i++) {
    memcpy(tensors[i].shape, defs[i].shape, sizeof defs[i].shape);
    tensors[i].bytes = defs[i].data_valid_len;
  }
  return RQ_OK;
}

static rq_status serve(const rq_dsp_request *request) {
  if (request->magic != RQ_DSP_MAGIC || request->command != (graph ? RQ_DSP_EXECUTE : RQ_DSP_PREPARE))
    return rq_fail(RQ_DEVICE_FAILED, "the driver and the DSP's program are of different versions");
  RQ_TRY(map_shared(request->shared_bytes));
  return graph ? execute(request) : prepare(request);
}

int main(void) {
  rq_dsp_request request;
  while (rq_dsp_read(RQ_DSP_CHANNEL_FD, &request, sizeof request)) {
    rq_dsp_reply reply = {.magic = RQ_DSP_MAGIC, .status = serve(&request)};
    if (reply.status != RQ_OK)
      memcpy(reply.log, rq_error_message(), rq_min_size(strlen(rq_error_message()), sizeof reply.log - 1));
    if (!rq_dsp_write(RQ_DSP_CHANNEL_FD, &reply, sizeof reply)) return 1;
  }
  return 0;
}
