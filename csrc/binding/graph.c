/* Feeds the graph builder from the plain tuples that requant._model.marshalling makes of a Model. */
#include "binding/binding.h"

typedef struct {
  const rq_py_state *state;
  rq_graph *graph;
  PyObject *owners;
} builder;

static bool succeeded(const builder *to, rq_status status) {
  return status == RQ_OK || rq_py_raise(to->state, status);
}

/* Packed int32 values in a bytes object. */
static int to_indices(PyObject *bytes, void *address) {
  const char *packed = PyBytes_AsString(bytes);
  if (packed)
    *(rq_indices *)address =
        (rq_indices){(size_t)PyBytes_Size(bytes) / sizeof(int32_t), (const int32_t *)packed};
  return packed != NULL;
}

static int to_shape(PyObject *tuple, void *address) { return rq_py_read_shape(tuple, address); }

static bool borrow_data(const builder *to, PyObject *data, rq_tensor_spec *spec) {
  PyArrayObject *array = rq_py_dense_array(data, spec->dtype);
  if (!array) return false;
  spec->data = PyArray_DATA(array);
  spec->data_bytes = (size_t)PyArray_NBYTES(array);
  const bool kept = PyList_Append(to->owners, (PyObject *)array) == 0;
  Py_DECREF(array);
  return kept;
}

static bool add_tensor(const builder *to, PyObject *description) {
  rq_tensor_spec spec = {0};
  rq_quantization *quantization = &spec.quantization;
  const char *type;
  PyObject *data;
  int is_variable;
  Py_ssize_t scale_bytes;
  rq_indices zero_points;
  if (!PyArg_ParseTuple(description, "ysO&Op(y#O&ii)", &spec.name, &type, to_shape, &spec.shape, &data,
                        &is_variable, &quantization->scales, &scale_bytes, to_indices, &zero_points,
                        &quantization->axis, &quantization->block_size))
    return false;
  spec.is_variable = is_variable;
  quantization->count = rq_min_size((size_t)scale_bytes / sizeof(float), zero_points.count);
  quantization->zero_points = zero_points.at;
  if (!rq_py_find_dtype(type, &spec.dtype) || (data != Py_None && !borrow_data(to, data, &spec)))
    return false;
  return succeeded(to, rq_graph_add_tensor(to->graph, &spec));
}

static bool read_option(PyObject *pair, rq_option *option) {
  PyObject *value;
  if (!PyArg_ParseTuple(pair, "sO", &option->name, &value)) return false;
  if (PyFloat_Check(value)) {
    option->kind = RQ_OPTION_FLOAT;
    option->real = PyFloat_AsDouble(value);
  } else if (PyUnicode_Check(value)) {
    option->kind = RQ_OPTION_TEXT;
    option->text = PyUnicode_AsUTF8AndSize(value, NULL);
  } else if (PyBytes_Check(value)) {
    option->kind = RQ_OPTION_INTS;
    option->integers = (const int32_t *)PyBytes_AsString(value);
    option->count = (size_t)PyBytes_Size(value) / sizeof(int32_t);
  } else {
    option->kind = RQ_OPTION_INT;
    option->integer = PyLong_AsLongLong(value);
  }
  return !PyErr_Occurred();
}

static bool add_node(const builder *to, PyObject *description) {
  rq_node_spec spec = {0};
  PyObject *pairs;
  int is_custom;
  if (!PyArg_ParseTuple(description, "ypO&O&O&O!", &spec.op, &is_custom, to_indices, &spec.inputs, to_indices,
                        &spec.outputs, to_indices, &spec.intermediates, &PyTuple_Type, &pairs))
    return false;
  spec.is_custom = is_custom;
  spec.option_count = (size_t)PyTuple_Size(pairs);
  rq_option *options = PyMem_Calloc(spec.option_count, sizeof *options);
  if (!options) return PyErr_NoMemory();
  spec.options = options;
  bool ok = true;
  for (size_t i = 0; ok && i < spec.option_count; i++)
    ok = read_option(PyTuple_GetItem(pairs, (Py_ssize_t)i), &options[i]);
  ok = ok && succeeded(to, rq_graph_add_node(to->graph, &spec));
  PyMem_Free(options);
  return ok;
}

static bool add_each(const builder *to, PyObject *tuple, bool (*add)(const builder *, PyObject *)) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  for (Py_ssize_t i = 0; i < count; i++)
    if (!add(to, PyTuple_GetItem(tuple, i))) return false;
  return count >= 0;
}

static bool add_subgraph(const builder *to, PyObject *description) {
  PyObject *tensors, *nodes;
  rq_indices inputs, outputs;
  return PyArg_ParseTuple(description, "OOO&O&", &tensors, &nodes, to_indices, &inputs, to_indices,
                          &outputs) &&
         add_each(to, tensors, add_tensor) && add_each(to, nodes, add_node) &&
         succeeded(to, rq_graph_end_subgraph(to->graph, inputs, outputs));
}

bool rq_py_build_graph(const rq_py_state *state, PyObject *subgraphs, rq_graph *graph, PyObject *owners) {
  return add_each(&(builder){state, graph, owners}, subgraphs, add_subgraph);
}
