/* What the core can tell about itself: its tables, the CPU, and the memory that it holds. */
#include "binding/binding.h"
#include "ops/table.h"

void rq_py_append(PyObject **list, PyObject *item) {
  if (*list && (!item || PyList_Append(*list, item) < 0)) Py_CLEAR(*list);
  Py_XDECREF(item);
}

PyObject *rq_py_dtype_names(rq_dtypes set) {
  PyObject *names = PyList_New(0);
  for (rq_dtype dtype = 0; names && dtype < RQ_DTYPE_COUNT; dtype++)
    if (rq_dtype_in(dtype, set)) rq_py_append(&names, PyUnicode_FromString(rq_dtype_name(dtype)));
  return names;
}

static PyObject *dtypes(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return rq_py_dtype_names(UINT32_MAX);
}

static PyObject *operators(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  PyObject *rows = PyList_New(0);
  for (size_t i = 0; rows && rq_op_at(i); i++)
    rq_py_append(&rows, Py_BuildValue("sN", rq_op_at(i)->name, rq_py_dtype_names(rq_op_at(i)->types)));
  return rows;
}

static PyObject *best_isa(PyObject *module, PyObject *arguments) {
  const char *cap;
  if (!PyArg_ParseTuple(arguments, "s", &cap)) return NULL;
  rq_cpu cpu;
  const rq_status status = rq_cpu_capped(cap, &cpu);
  return status == RQ_OK ? PyUnicode_FromString(rq_cpu_name(cpu))
                         : rq_py_raise(PyModule_GetState(module), status);
}

static PyObject *fail_allocation(PyObject *module, PyObject *arguments) {
  (void)module;
  Py_ssize_t n;
  return PyArg_ParseTuple(arguments, "n", &n) ? PyLong_FromSize_t(rq_fail_allocation((size_t)n)) : NULL;
}

static PyObject *live_allocations(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return PyLong_FromSize_t(rq_live_allocations());
}

PyMethodDef rq_py_facts_methods[] = {
    {"dtypes", dtypes, METH_NOARGS},
    {"operators", operators, METH_NOARGS},
    {"best_isa", best_isa, METH_VARARGS},
    {"fail_allocation", fail_allocation, METH_VARARGS},
    {"live_allocations", live_allocations, METH_NOARGS},
    {0},
};
