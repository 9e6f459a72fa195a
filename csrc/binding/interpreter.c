/* requant._native._core.Interpreter. Its Python owner holds a lock around each call; `busy` catches what a
 * lock cannot, such as a signal handler that calls back in. */
#include "binding/binding.h" /* Python.h must come first */

#include "base/os.h"
#include "runtime/profile.h"

static const double SECONDS_BETWEEN_POLLS = 0.05;

static const rq_py_state *state_of(const rq_py_interpreter *self) {
  return PyType_GetModuleState(Py_TYPE((PyObject *)self));
}

static bool signal_has_raised(void *context) {
  rq_py_interpreter *self = context;
  if (rq_now() < self->next_poll) return false;
  PyEval_RestoreThread(self->caller);
  const bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
  self->caller = PyEval_SaveThread();
  if (!raised) self->next_poll = rq_now() + SECONDS_BETWEEN_POLLS;
  return raised;
}

bool rq_py_begin(rq_py_interpreter *self, rq_py_interpreter *other) {
  bool refused = atomic_exchange(&self->busy, true);
  if (!refused && other && other != self && atomic_exchange(&other->busy, true)) {
    self->busy = false;
    refused = true;
  }
  if (refused) return PyErr_Format(PyExc_RuntimeError, "the interpreter is already in a call");
  self->next_poll = rq_now() + SECONDS_BETWEEN_POLLS;
  self->caller = PyEval_SaveThread();
  return true;
}

static bool give_warnings(rq_py_interpreter *self) {
  if (self->surveys) return true;
  for (const char *text; (text = rq_warning(self->core, self->warnings_given));) {
    self->warnings_given++;
    if (PyErr_WarnFormat(state_of(self)->target_warning, 2, "%s", text) < 0) return false;
  }
  return true;
}

bool rq_py_end(rq_py_interpreter *self, rq_py_interpreter *other, rq_status status) {
  PyEval_RestoreThread(self->caller);
  if (status != RQ_OK && !PyErr_Occurred()) rq_py_raise(state_of(self), status);
  const bool ok = !PyErr_Occurred() && give_warnings(self) && (!other || give_warnings(other));
  self->busy = false;
  if (other) other->busy = false;
  return ok;
}

static bool set_up(rq_py_interpreter *self, PyObject *arguments) {
  rq_settings settings = {.cancelled = signal_has_raised, .context = self};
  PyObject *subgraphs, *backend;
  int surveys = false;
  if (!PyArg_ParseTuple(arguments, "OsnnO|p", &subgraphs, &settings.target, &settings.threads,
                        &settings.max_memory, &backend, &surveys))
    return false;
  self->surveys = surveys;
  self->owners = Py_BuildValue("[O]", backend);
  if (!self->owners) return false;
  if (backend != Py_None) {
    settings.backend = PyCapsule_GetPointer(backend, RQ_PY_BACKEND);
    if (!settings.backend) return false;
  }
  rq_status status = rq_graph_create(&self->graph);
  if (status == RQ_OK && !rq_py_build_graph(state_of(self), subgraphs, self->graph, self->owners))
    return false;
  if (status == RQ_OK)
    status = (surveys ? rq_interpreter_create_unchecked : rq_interpreter_create)(self->graph, &settings,
                                                                                 &self->core);
  return status == RQ_OK || rq_py_raise(state_of(self), status);
}

static PyObject *create(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
  (void)keywords;
  PyObject *self = PyType_GenericAlloc(type, 0);
  if (self && !set_up((rq_py_interpreter *)self, arguments)) Py_CLEAR(self);
  return self;
}

static void destroy(rq_py_interpreter *self) {
  PyTypeObject *type = Py_TYPE((PyObject *)self);
  if (!self->busy) { /* else a fork has cut its call short, and nothing in it can be trusted */
    rq_interpreter_destroy(self->core);
    rq_graph_destroy(self->graph);
  }
  Py_XDECREF(self->owners);
  PyObject_Free(self);
  Py_DECREF(type);
}

static bool make_call(rq_py_interpreter *self, PyObject *arguments,
                      rq_status (*serve)(rq_interpreter *, const rq_call *)) {
  rq_call call = {0};
  PyObject *tuple;
  int keep_tensors;
  if (!PyArg_ParseTuple(arguments, "nOp", &call.subgraph, &tuple, &keep_tensors)) return false;
  rq_py_arrays inputs;
  bool ok = rq_py_view_arrays(tuple, &inputs) && rq_py_begin(self, NULL);
  if (ok) {
    call = (rq_call){call.subgraph, inputs.count, inputs.at, keep_tensors};
    ok = rq_py_end(self, NULL, serve(self->core, &call));
  }
  rq_py_release_arrays(&inputs);
  return ok;
}

static PyObject *invoke(rq_py_interpreter *self, PyObject *arguments) {
  if (!make_call(self, arguments, rq_invoke)) return NULL;
  const rq_frame *frame = self->core->last;
  return frame->mode == RQ_FRAME_FAST ? rq_py_frame_outputs(frame) : rq_py_frame_tensors(frame);
}

/* Whether these are arrays just as the first subgraph declares them. Python would take as long to find that
 * out as a small layer takes to run. */
static PyObject *are_as_declared(rq_py_interpreter *self, PyObject *tuple) {
  const rq_subgraph *subgraph = rq_subgraph_at(self->graph, 0);
  bool same = PyTuple_Check(tuple) && (size_t)PyTuple_Size(tuple) == subgraph->inputs.count;
  for (size_t i = 0; same && i < subgraph->inputs.count; i++) {
    const rq_tensor_spec *input = &subgraph->tensors[subgraph->inputs.at[i]];
    same = rq_py_is_array_of(PyTuple_GetItem(tuple, (Py_ssize_t)i), input->dtype, &input->shape);
  }
  return PyBool_FromLong(same);
}

static PyObject *prepare(rq_py_interpreter *self, PyObject *arguments) {
  rq_call call = {0};
  PyObject *types_and_shapes;
  if (!PyArg_ParseTuple(arguments, "nO!", &call.subgraph, &PyTuple_Type, &types_and_shapes)) return NULL;
  call.input_count = (size_t)PyTuple_Size(types_and_shapes);
  rq_array *inputs = PyMem_Calloc(call.input_count, sizeof *inputs);
  if (!inputs) return PyErr_NoMemory();
  call.inputs = inputs;
  bool ok = true;
  for (size_t i = 0; ok && i < call.input_count; i++) {
    const char *type;
    PyObject *shape;
    ok = PyArg_ParseTuple(PyTuple_GetItem(types_and_shapes, (Py_ssize_t)i), "sO", &type, &shape) &&
         rq_py_find_dtype(type, &inputs[i].dtype) && rq_py_read_shape(shape, &inputs[i].shape);
  }
  ok = ok && rq_py_begin(self, NULL) && rq_py_end(self, NULL, rq_prepare(self->core, &call));
  PyMem_Free(inputs);
  return ok ? rq_py_frame_shapes(self->core->last) : NULL;
}

static PyObject *predict(rq_py_interpreter *self, PyObject *arguments) {
  rq_batch batch = {0};
  PyObject *tuple, *result = NULL;
  int stream;
  if (!PyArg_ParseTuple(arguments, "Op", &tuple, &stream)) return NULL;
  rq_py_arrays inputs;
  rq_outputs outputs = RQ_NO_OUTPUTS;
  if (rq_py_view_batch(tuple, &inputs, &batch) && rq_py_begin(self, NULL) &&
      rq_py_end(self, NULL, rq_predict(self->core, &batch, stream, &outputs)))
    result = rq_py_copy_outputs(&outputs, batch.count);
  rq_free_outputs(&outputs);
  rq_py_release_arrays(&inputs);
  return result;
}

static PyObject *text_at(const void *context, size_t i) {
  const char *text = ((const char *const *)context)[i];
  return PyUnicode_FromString(text ? text : "");
}

static PyObject *profile(rq_py_interpreter *self, PyObject *arguments) {
  rq_call call = {0};
  PyObject *tuple, *result = NULL;
  Py_ssize_t runs;
  if (!PyArg_ParseTuple(arguments, "nOn", &call.subgraph, &tuple, &runs)) return NULL;
  if (call.subgraph >= self->graph->subgraph_count) return PyErr_Format(PyExc_ValueError, "no such subgraph");
  const size_t nodes = rq_subgraph_at(self->graph, call.subgraph)->node_count;
  PyObject *seconds = PyArray_SimpleNew(2, ((npy_intp[]){runs, (npy_intp)nodes}), NPY_FLOAT64);
  if (!seconds) return NULL;
  const char **kernels = PyMem_Calloc(nodes, sizeof *kernels);
  rq_py_arrays inputs;
  if (rq_py_view_arrays(tuple, &inputs) && (kernels || PyErr_NoMemory()) && rq_py_begin(self, NULL)) {
    call = (rq_call){call.subgraph, inputs.count, inputs.at};
    const rq_status status =
        rq_profile(self->core, &call, (size_t)runs, kernels, PyArray_DATA((PyArrayObject *)seconds));
    if (rq_py_end(self, NULL, status))
      result = Py_BuildValue("NO", rq_py_list(nodes, text_at, kernels), seconds);
  }
  rq_py_release_arrays(&inputs);
  PyMem_Free(kernels);
  Py_DECREF(seconds);
  return result;
}

/* The main worker's variables stay where they are for as long as the interpreter lives. */
static PyObject *variable(rq_py_interpreter *self, PyObject *arguments) {
  size_t number, index;
  if (!PyArg_ParseTuple(arguments, "nn", &number, &index)) return NULL;
  const rq_subgraph *subgraph =
      number < self->graph->subgraph_count ? rq_subgraph_at(self->graph, number) : NULL;
  if (!subgraph || index >= subgraph->tensor_count || !subgraph->tensors[index].is_variable)
    return PyErr_Format(PyExc_ValueError, "no such variable");
  void **variables;
  if (!rq_py_begin(self, NULL) ||
      !rq_py_end(self, NULL, rq_worker_variables(self->core->main, number, &variables)))
    return NULL;
  const rq_tensor_spec *spec = &subgraph->tensors[index];
  return rq_py_array_within(
      (PyObject *)self, &(rq_array){.dtype = spec->dtype, .shape = spec->shape, .data = variables[index]});
}

static PyObject *reset(rq_py_interpreter *self, PyObject *arguments) {
  int resources_too;
  if (!PyArg_ParseTuple(arguments, "p", &resources_too) || !rq_py_begin(self, NULL)) return NULL;
  (resources_too ? rq_worker_reset : rq_worker_reset_variable_tensors)(self->core->main);
  return rq_py_end(self, NULL, RQ_OK) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef methods[] = {
    {"are_as_declared", (PyCFunction)are_as_declared, METH_O},
    {"prepare", (PyCFunction)prepare, METH_VARARGS},
    {"invoke", (PyCFunction)invoke, METH_VARARGS},
    {"predict", (PyCFunction)predict, METH_VARARGS},
    {"profile", (PyCFunction)profile, METH_VARARGS},
    {"survey", (PyCFunction)rq_py_survey, METH_VARARGS},
    {"variable", (PyCFunction)variable, METH_VARARGS},
    {"reset", (PyCFunction)reset, METH_VARARGS},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, (void *)create}, {Py_tp_dealloc, (void *)destroy}, {Py_tp_methods, methods}, {0}};

PyType_Spec rq_py_interpreter_spec = {
    .name = "requant._native._core.Interpreter",
    .basicsize = sizeof(rq_py_interpreter),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = slots,
};
