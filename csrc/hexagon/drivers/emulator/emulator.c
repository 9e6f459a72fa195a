/* The emulator driver: our executor as Hexagon code, in a qemu process for each graph.
 *
 * Appends only write records. Keeping those lets a graph start a new process whenever it has none. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/numbers.h"
#include "hexagon/drivers/emulator/process.h"
#include "hexagon/drivers/report.h"
#include "requant/requant.h"

enum { MAX_SHARED_BYTES = INT32_MAX }; /* the DSP has 32-bit addresses */

typedef struct {
  rq_nn_driver driver;
  double timeout;
  const char *program; /* follows `qemu` */
  char qemu[];
} emulator;

typedef struct {
  const emulator *emulator;
  rq_nn_settings settings;
  rq_buffer records, tensors;
  size_t record_bytes;
  bool prepared;
  rq_dsp_process process;
} remote_graph;

static rq_status reported(const char *action, rq_status status) {
  return status == RQ_DEVICE_FAILED ? rq_nn_report("emulator", action, rq_error_message()) : status;
}

static rq_status init(rq_nn_driver *driver, const rq_nn_settings *settings, void **graph) {
  remote_graph *created = *graph = rq_alloc(settings->budget, 1, sizeof *created);
  if (!created) return RQ_NO_MEMORY;
  *created = (remote_graph){.emulator = (emulator *)driver, .settings = *settings};
  return RQ_OK;
}

static void teardown(void *handle) {
  remote_graph *graph = handle;
  if (!graph) return;
  rq_dsp_stop(&graph->process);
  rq_buffer_free(&graph->records);
  rq_buffer_free(&graph->tensors);
  rq_free(graph);
}

static rq_status check_size(size_t bytes) {
  return bytes <= MAX_SHARED_BYTES ? RQ_OK
                                   : rq_fail(RQ_NO_MEMORY, "%zu bytes are too many for the DSP", bytes);
}

/* Adds to the records, with padding up to a multiple of four. */
static rq_status record(remote_graph *graph, const void *data, size_t bytes) {
  if (graph->prepared) return reported("append", rq_fail(RQ_DEVICE_FAILED, "the graph is prepared already"));
  RQ_TRY(check_size(rq_size_sum(graph->record_bytes, bytes)));
  const size_t end = graph->record_bytes + rq_round_up(bytes, 4);
  RQ_TRY(rq_buffer_extend(&graph->records, graph->settings.budget, end));
  if (bytes) memcpy((char *)graph->records.data + graph->record_bytes, data, bytes);
  graph->record_bytes = end;
  return RQ_OK;
}

static rq_status append_const(void *graph, const rq_nn_const_def *constant) {
  rq_dsp_record head = {.is_constant = true, .id = constant->id, .bytes = (uint32_t)constant->bytes};
  memcpy(head.shape, constant->shape, sizeof head.shape);
  RQ_TRY(record(graph, &head, sizeof head));
  return record(graph, constant->data, constant->bytes);
}

static rq_status append_node(void *graph, const rq_nn_node_def *node) {
  const size_t input_bytes = rq_size_product(node->input_count, sizeof *node->inputs);
  const size_t output_bytes = rq_size_product(node->output_count, sizeof *node->outputs);
  const rq_dsp_record head = {.id = node->id,
                              .op = node->op,
                              .padding = node->padding,
                              .input_count = (uint32_t)node->input_count,
                              .output_count = (uint32_t)node->output_count,
                              .bytes = (uint32_t)(input_bytes + output_bytes)};
  RQ_TRY(record(graph, &head, sizeof head));
  RQ_TRY(record(graph, node->inputs, input_bytes));
  return record(graph, node->outputs, output_bytes);
}

static rq_status shared_file_failed(void) {
  return rq_fail(RQ_DEVICE_FAILED, "the memory shared with the emulator failed: %s", strerror(errno));
}

/* The DSP maps the shared file. We only copy, so that a full or shortened file is an error and no signal. */
static rq_status share(const remote_graph *graph, size_t offset, const void *data, size_t bytes) {
  return pwrite(graph->process.shared, data, bytes, (off_t)offset) == (ssize_t)bytes ? RQ_OK
                                                                                     : shared_file_failed();
}

static rq_status collect(const remote_graph *graph, size_t offset, void *data, size_t bytes) {
  return pread(graph->process.shared, data, bytes, (off_t)offset) == (ssize_t)bytes ? RQ_OK
                                                                                    : shared_file_failed();
}

static rq_status ask(remote_graph *graph, rq_dsp_request request, const rq_nn_call *call) {
  if (ftruncate(graph->process.shared, request.shared_bytes)) return shared_file_failed();
  rq_dsp_reply reply;
  request.magic = RQ_DSP_MAGIC;
  RQ_TRY(rq_dsp_ask(&graph->process, &request, graph->emulator->timeout, call, &reply));
  if (reply.status == RQ_OK) return RQ_OK;
  return rq_fail(reply.status == RQ_NO_MEMORY ? RQ_NO_MEMORY : RQ_DEVICE_FAILED, "%s", reply.log);
}

/* Starts a process and builds the graph in it. The DSP may use what is left of the budget. */
static rq_status launch(remote_graph *graph, const rq_nn_call *call) {
  const rq_budget *budget = graph->settings.budget;
  const rq_dsp_request request = {
      .command = RQ_DSP_PREPARE,
      .shared_bytes = (uint32_t)graph->record_bytes,
      .cpu = graph->settings.cpu,
      .memory_limit = (uint32_t)rq_min_size(budget ? budget->limit - budget->used : SIZE_MAX, UINT32_MAX)};
  RQ_TRY(rq_dsp_start(&graph->process, graph->emulator->qemu, graph->emulator->program));
  rq_status status = share(graph, 0, graph->records.data, graph->record_bytes);
  if (status == RQ_OK) status = ask(graph, request, call);
  if (status != RQ_OK) rq_dsp_stop(&graph->process);
  return status;
}

static rq_status prepare(void *handle, const rq_nn_call *call) {
  remote_graph *graph = handle;
  RQ_TRY(reported("prepare the graph", launch(graph, call)));
  graph->prepared = true;
  return RQ_OK;
}

static size_t room_of(const rq_nn_tensordef *def) {
  return def->data && def->data_len > 0 ? (size_t)def->data_len : 0;
}

/* Describes every argument in graph->tensors, and shares that and the inputs. `end` gets the bytes in use. */
static rq_status send_arguments(remote_graph *graph, const rq_nn_arguments *arguments, size_t *end) {
  const size_t count = arguments->input_count + arguments->output_count;
  *end = rq_size_product(count, sizeof(rq_dsp_tensor));
  RQ_TRY(rq_buffer_reserve(&graph->tensors, graph->settings.budget, *end));
  rq_dsp_tensor *tensors = graph->tensors.data;
  for (size_t i = 0; i < count; i++) {
    const bool is_input = i < arguments->input_count;
    const rq_nn_tensordef *def =
        is_input ? &arguments->inputs[i] : &arguments->outputs[i - arguments->input_count];
    const size_t offset = rq_size_aligned(*end);
    *end = rq_size_sum(offset, room_of(def));
    RQ_TRY(check_size(*end));
    tensors[i] = (rq_dsp_tensor){.offset = (uint32_t)offset, .bytes = (uint32_t)room_of(def)};
    if (!is_input) continue;
    memcpy(tensors[i].shape, def->shape, sizeof def->shape);
    RQ_TRY(share(graph, offset, def->data, room_of(def)));
  }
  return share(graph, 0, tensors, count * sizeof *tensors);
}

static rq_status receive_outputs(const remote_graph *graph, const rq_nn_arguments *arguments) {
  for (size_t i = 0; i < arguments->output_count; i++) {
    rq_nn_tensordef *def = &arguments->outputs[i];
    rq_dsp_tensor tensor;
    RQ_TRY(collect(graph, (arguments->input_count + i) * sizeof tensor, &tensor, sizeof tensor));
    if (tensor.bytes > room_of(def)) return rq_fail(RQ_DEVICE_FAILED, "output %zu came back too large", i);
    memcpy(def->shape, tensor.shape, sizeof def->shape);
    def->data_valid_len = tensor.bytes;
    RQ_TRY(collect(graph, tensor.offset, def->data, tensor.bytes));
  }
  return RQ_OK;
}

static rq_status run_remotely(remote_graph *graph, const rq_nn_arguments *arguments, const rq_nn_call *call) {
  if (!graph->prepared) return rq_fail(RQ_DEVICE_FAILED, "the graph is not prepared");
  if (!rq_dsp_is_running(&graph->process)) RQ_TRY(launch(graph, call));
  size_t shared_bytes;
  RQ_TRY(send_arguments(graph, arguments, &shared_bytes));
  const rq_dsp_request request = {.command = RQ_DSP_EXECUTE,
                                  .shared_bytes = (uint32_t)shared_bytes,
                                  .input_count = (uint32_t)arguments->input_count,
                                  .output_count = (uint32_t)arguments->output_count};
  RQ_TRY(ask(graph, request, call));
  return receive_outputs(graph, arguments);
}

static rq_status execute(void *graph, const rq_nn_arguments *arguments, const rq_nn_call *call) {
  return reported("execute the graph", run_remotely(graph, arguments, call));
}

static void close_driver(rq_nn_driver *driver) { rq_free(driver); }

rq_status rq_nn_open_emulator(const char *qemu, const char *program, double timeout, rq_nn_driver **driver) {
  *driver = NULL;
  if (!(timeout > 0)) return rq_fail(RQ_INVALID_ARGUMENT, "the timeout must be positive, not %g", timeout);
  const size_t qemu_bytes = strlen(qemu) + 1, program_bytes = strlen(program) + 1;
  emulator *opened = rq_alloc(NULL, 1, sizeof *opened + qemu_bytes + program_bytes);
  if (!opened) return RQ_NO_MEMORY;
  opened->driver =
      (rq_nn_driver){"emulator", init, append_const, append_node, prepare, execute, teardown, close_driver};
  opened->timeout = timeout;
  memcpy(opened->qemu, qemu, qemu_bytes);
  opened->program = memcpy(opened->qemu + qemu_bytes, program, program_bytes);
  *driver = &opened->driver;
  return RQ_OK;
}
