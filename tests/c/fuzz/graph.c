/* Fuzzes the graph builder, every operator and the Hexagon lowering. Any graph must give a result or a
 * status. A graph of integers must also give the same bytes on the reference kernels, traced, as on the
 * fastest. */
#include <string.h>

#include "hexagon/backend.h"
#include "ops/table.h"
#include "script.h"

enum { MAX_VALUES = 1 << 14, MAX_MEMORY = 1 << 21, MAX_POLLS = 400, MAX_INPUTS = 255 };
enum { COMPUTED, CONSTANT, VARIABLE, INPUT };
enum { ON_HEXAGON = 1, TWO_THREADS = 2, PORTABLE = 4 };

typedef struct {
  rq_graph *graph;
  rq_array inputs[MAX_INPUTS];
  size_t input_count;
  bool has_floats;
} subject;

static rq_quantization read_quantization(script *in) {
  rq_quantization quantization = {.count = (size_t)script_number(in) % MAX_VALUES};
  if (!quantization.count) return quantization;
  quantization.axis = script_number(in);
  quantization.block_size = script_number(in);
  quantization.scales = script_values(in, RQ_FLOAT32, quantization.count);
  quantization.zero_points = script_values(in, RQ_INT32, quantization.count);
  return quantization;
}

static rq_status read_tensor(script *in, subject *to, bool is_main, bool *is_input) {
  rq_tensor_spec spec = {.dtype = script_byte(in) % RQ_DTYPE_COUNT};
  spec.shape.rank = script_byte(in) % (RQ_MAX_RANK + 1);
  for (int axis = 0; axis < spec.shape.rank; axis++) spec.shape.dims[axis] = script_number(in);
  spec.quantization = read_quantization(in);
  const int role = script_byte(in) % 4;
  spec.is_variable = role == VARIABLE;
  *is_input = role == INPUT;
  to->has_floats |= spec.dtype == RQ_FLOAT32;
  if (role == CONSTANT || role == INPUT) {
    if (!rq_shape_is_valid(&spec.shape) || rq_shape_count(&spec.shape) > MAX_VALUES) return RQ_UNSUPPORTED;
    spec.data = script_values(in, spec.dtype, rq_shape_count(&spec.shape));
    spec.data_bytes = rq_shape_count(&spec.shape) * rq_dtype_size(spec.dtype);
  }
  if (role == INPUT && is_main) to->inputs[to->input_count++] = (rq_array){spec.dtype, spec.shape, spec.data};
  return rq_graph_add_tensor(to->graph, &spec);
}

static rq_indices read_indices(script *in) {
  rq_indices indices;
  indices.at = script_numbers(in, &indices.count);
  return indices;
}

static rq_option read_option(script *in) {
  rq_option option = {.name = script_text(in)};
  option.kind = script_byte(in) % 4;
  if (option.kind == RQ_OPTION_INT) option.integer = script_number(in);
  if (option.kind == RQ_OPTION_FLOAT) option.real = script_real(in);
  if (option.kind == RQ_OPTION_TEXT) option.text = script_text(in);
  if (option.kind == RQ_OPTION_INTS) option.integers = script_numbers(in, &option.count);
  return option;
}

static rq_status read_node(script *in, const subject *to) {
  const rq_op *op = rq_op_at(script_byte(in));
  rq_node_spec spec = {.op = op ? op->name : NULL};
  spec.inputs = read_indices(in);
  spec.outputs = read_indices(in);
  spec.intermediates = read_indices(in);
  spec.option_count = script_byte(in) % 32;
  rq_option *options = script_memory(in, spec.option_count, sizeof *options);
  for (size_t i = 0; i < spec.option_count; i++) options[i] = read_option(in);
  spec.options = options;
  return rq_graph_add_node(to->graph, &spec);
}

static rq_status read_subgraph(script *in, subject *to, bool is_main) {
  int32_t inputs[MAX_INPUTS];
  size_t input_count = 0;
  for (int32_t index = 0, count = script_byte(in); index < count; index++) {
    bool is_input;
    RQ_TRY(read_tensor(in, to, is_main, &is_input));
    if (is_input) inputs[input_count++] = index;
  }
  for (size_t left = script_byte(in); left; left--) RQ_TRY(read_node(in, to));
  return rq_graph_end_subgraph(to->graph, (rq_indices){input_count, inputs}, read_indices(in));
}

static bool out_of_patience(void *polls) { return ++*(int *)polls > MAX_POLLS; }

/* Twice, since the second call reuses plans and finds state. */
static rq_status run(const subject *model, rq_settings settings, bool keep_tensors, int *polls,
                     rq_interpreter **interpreter) {
  settings.max_memory = MAX_MEMORY;
  settings.cancelled = out_of_patience;
  settings.context = polls;
  const rq_call call = {
      .input_count = model->input_count, .inputs = model->inputs, .keep_tensors = keep_tensors};
  RQ_TRY(rq_interpreter_create(model->graph, &settings, interpreter));
  rq_invoke(*interpreter, &call);
  return rq_invoke(*interpreter, &call);
}

static void require_same_outputs(const rq_interpreter *a, const rq_interpreter *b) {
  rq_array x, y;
  for (size_t i = 0; rq_get_output(a, i, &x) == RQ_OK; i++) {
    require(rq_get_output(b, i, &y) == RQ_OK && rq_shapes_equal(&x.shape, &y.shape), "shapes are equal");
    require(memcmp(x.data, y.data, rq_shape_count(&x.shape) * rq_dtype_size(x.dtype)) == 0,
            "integers are equal");
  }
}

static void run_both_ways(const subject *model, const rq_target *target, int flags) {
  rq_backend *hexagon = NULL;
  if (flags & ON_HEXAGON) {
    const rq_hexagon_settings settings = {.partitions = {.max_partitions = 4, .min_nodes = 1},
                                          .driver = rq_nn_open_host()};
    require(rq_hexagon_create(&settings, &hexagon) == RQ_OK, "a backend can be made");
  }
  const rq_settings plain = {.target = target->name, .isa = "ref", .backend = hexagon};
  rq_settings fast = plain;
  fast.isa = flags & PORTABLE ? "scalar" : "";
  fast.threads = flags & TWO_THREADS ? 2 : 1;
  rq_interpreter *first = NULL, *second = NULL;
  int first_polls = 0, second_polls = 0;
  const rq_status first_status = run(model, plain, true, &first_polls, &first);
  const rq_status second_status = run(model, fast, false, &second_polls, &second);
  require(first_status != RQ_DEFERRED && second_status != RQ_DEFERRED, "deferral stays inside the core");
  if (first_status == RQ_OK && second_status == RQ_OK && !model->has_floats)
    require_same_outputs(first, second);
  rq_interpreter_destroy(first);
  rq_interpreter_destroy(second);
  if (hexagon) rq_hexagon_destroy(hexagon);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  script in = {data, data + size};
  subject model = {0};
  const rq_target *target = rq_target_at(script_byte(&in) % rq_target_count());
  const int flags = script_byte(&in), subgraphs = script_byte(&in) % 4;
  rq_status status = rq_graph_create(&model.graph);
  for (int i = 0; i < subgraphs && status == RQ_OK; i++) status = read_subgraph(&in, &model, i == 0);
  if (status == RQ_OK) run_both_ways(&model, target, flags);
  rq_graph_destroy(model.graph);
  rq_region_free(&in.memory);
  require(rq_live_allocations() == 0, "all memory is freed");
  return 0;
}
