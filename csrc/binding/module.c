/* requant._native._core: the module object, and how statuses become exceptions. */
#define RQ_IMPORTS_NUMPY
#include "binding/binding.h"

PyObject *rq_py_raise(const rq_py_state *state, rq_status status) {
  PyObject *type;
  switch (status) {
    case RQ_CANCELLED: return NULL; /* a signal handler has raised already */
    case RQ_INVALID_MODEL: type = state->model_error; break;
    case RQ_UNSUPPORTED: type = state->unsupported_error; break;
    case RQ_NO_MEMORY: type = PyExc_MemoryError; break;
    case RQ_DEVICE_FAILED: type = state->device_error; break;
    default: type = PyExc_ValueError; break;
  }
  return PyErr_Format(type, "%s", rq_error_message());
}

static bool import_errors(rq_py_state *state) {
  PyObject *errors = PyImport_ImportModule("requant._base.errors");
  if (!errors) return false;
  state->model_error = PyObject_GetAttrString(errors, "ModelError");
  state->unsupported_error = PyObject_GetAttrString(errors, "UnsupportedError");
  state->device_error = PyObject_GetAttrString(errors, "DeviceError");
  state->target_warning = PyObject_GetAttrString(errors, "TargetWarning");
  Py_DECREF(errors);
  return !PyErr_Occurred();
}

static int execute(PyObject *module) {
  rq_py_state *state = PyModule_GetState(module);
  if (PyArray_ImportNumPyAPI() < 0 || !import_errors(state)) return -1;
  PyMethodDef *const tables[] = {rq_py_facts_methods,      rq_py_targets_methods,     rq_py_quant_methods,
                                 rq_py_statistics_methods, rq_py_calibration_methods, rq_py_hexagon_methods};
  for (size_t i = 0; i < RQ_COUNT_OF(tables); i++)
    if (PyModule_AddFunctions(module, tables[i]) < 0) return -1;
  state->interpreter_type = PyType_FromModuleAndSpec(module, &rq_py_interpreter_spec, NULL);
  return PyModule_AddObjectRef(module, "Interpreter", state->interpreter_type);
}

static int traverse(PyObject *module, visitproc visit, void *arg) {
  const rq_py_state *state = PyModule_GetState(module);
  Py_VISIT(state->model_error);
  Py_VISIT(state->unsupported_error);
  Py_VISIT(state->device_error);
  Py_VISIT(state->target_warning);
  Py_VISIT(state->interpreter_type);
  return 0;
}

static int clear(PyObject *module) {
  rq_py_state *state = PyModule_GetState(module);
  Py_CLEAR(state->model_error);
  Py_CLEAR(state->unsupported_error);
  Py_CLEAR(state->device_error);
  Py_CLEAR(state->target_warning);
  Py_CLEAR(state->interpreter_type);
  return 0;
}

static void free_module(void *module) { clear(module); }

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, (void *)execute},
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED}, /* the core runs without it in every build */
#endif
    {0},
};

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,         .m_name = "requant._native._core",
    .m_size = sizeof(rq_py_state), .m_slots = slots,
    .m_traverse = traverse,        .m_clear = clear,
    .m_free = free_module,
};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
