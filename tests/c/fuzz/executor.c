/* Fuzzes the executor of Hexagon NN graphs with graphs that no lowering would make. */
#include "base/numbers.h"
#include "base/status.h"
#include "hexagon/driver.h"
#include "script.h"

enum { MAX_BYTES = 1 << 16, MAX_MEMORY = 1 << 21 };

static void read_shape(script *in, uint32_t *shape) {
  for (int axis = 0; axis < RQ_NN_RANK; axis++) shape[axis] = (uint32_t)script_number(in);
}

/* Bytes, words or floats, as the script chooses. */
static void *read_data(script *in, size_t *bytes) {
  const rq_dtype dtype = (const rq_dtype[]){RQ_UINT8, RQ_INT32, RQ_FLOAT32}[script_byte(in) % 3];
  const size_t count = (size_t)script_number(in) % MAX_BYTES;
  *bytes = dtype == RQ_UINT8 ? count : 4 * count;
  return script_values(in, dtype, count);
}

static rq_status read_constant(script *in, const rq_nn_driver *driver, void *graph) {
  rq_nn_const_def constant = {.id = (uint32_t)script_number(in)};
  read_shape(in, constant.shape);
  constant.data = read_data(in, &constant.bytes);
  return driver->append_const(graph, &constant);
}

static rq_status read_node(script *in, const rq_nn_driver *driver, void *graph) {
  rq_nn_node_def node = {.id = (uint32_t)script_number(in)};
  node.op = (uint32_t)script_number(in);
  node.padding = (uint32_t)script_number(in);
  node.inputs = (const rq_nn_input *)script_numbers(in, &node.input_count);
  node.input_count /= 2;
  node.output_count = script_byte(in);
  rq_nn_output *outputs = script_memory(in, node.output_count, sizeof *outputs);
  for (size_t i = 0; i < node.output_count; i++) {
    outputs[i] = (rq_nn_output){.rank = RQ_NN_RANK, .elementsize = (uint32_t)script_number(in)};
    read_shape(in, outputs[i].max_sizes);
  }
  node.outputs = outputs;
  return driver->append_node(graph, &node);
}

static rq_nn_tensordef *read_arguments(script *in, size_t *count) {
  *count = script_byte(in) % 16;
  rq_nn_tensordef *arguments = script_memory(in, *count, sizeof *arguments);
  for (size_t i = 0, bytes; i < *count; i++) {
    read_shape(in, arguments[i].shape);
    arguments[i].data = read_data(in, &bytes);
    arguments[i].data_len = (int32_t)bytes;
    arguments[i].data_valid_len = (uint32_t)bytes;
  }
  return arguments;
}

static rq_status build_and_run(script *in, const rq_nn_driver *driver, void *graph) {
  for (size_t left = script_byte(in); left; left--) RQ_TRY(read_constant(in, driver, graph));
  for (size_t left = script_byte(in); left; left--) RQ_TRY(read_node(in, driver, graph));
  RQ_TRY(driver->prepare(graph, &(rq_nn_call){0}));
  rq_nn_arguments arguments;
  arguments.inputs = read_arguments(in, &arguments.input_count);
  arguments.outputs = read_arguments(in, &arguments.output_count);
  const rq_status first = driver->execute(graph, &arguments, &(rq_nn_call){0});
  const rq_status second = driver->execute(graph, &arguments, &(rq_nn_call){0});
  require(first == second, "each run is as the first");
  return second;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  script in = {data, data + size};
  rq_budget budget = {.limit = MAX_MEMORY};
  rq_nn_driver *driver = rq_nn_open_host();
  const rq_nn_settings settings = {.cpu = script_byte(&in) % 2 ? RQ_CPU_SCALAR : rq_cpu_detect(),
                                   .budget = &budget};
  void *graph = NULL;
  if (driver->init(driver, &settings, &graph) == RQ_OK) build_and_run(&in, driver, graph);
  driver->teardown(graph);
  driver->close(driver);
  rq_region_free(&in.memory);
  require(rq_live_allocations() == 0, "all memory is freed");
  return 0;
}
