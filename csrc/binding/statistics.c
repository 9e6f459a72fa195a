/* requant._native._core.compare. The tables are NumPy arrays that the caller keeps from batch to batch. */
#include "binding/binding.h"
#include "runtime/compare.h"

static bool read_pair(PyObject *tuple, npy_intp threads, rq_pair *pair) {
  rq_probe *r = &pair->reference, *c = &pair->candidate;
  PyArrayObject *cumulative, *local, *seen;
  if (!PyArg_ParseTuple(tuple, "(nfi)(nfi)dddO!O!O!", &r->index, &r->scale, &r->zero_point, &c->index,
                        &c->scale, &c->zero_point, &pair->low, &pair->high, &pair->masked_below,
                        &PyArray_Type, &cumulative, &PyArray_Type, &local, &PyArray_Type, &seen))
    return false;
  if (!rq_py_expect_table("cumulative", cumulative, NPY_FLOAT64, 3, (npy_intp[]){threads, RQ_ALL_ROWS, -1}))
    return false;
  const npy_intp width = PyArray_DIM(cumulative, 2);
  if (!width) return PyErr_Format(PyExc_ValueError, "cumulative has no columns");
  if (!rq_py_expect_table("local", local, NPY_FLOAT64, 3, (npy_intp[]){threads, RQ_ERROR_ROWS, width}) ||
      !rq_py_expect_table("seen", seen, NPY_BOOL, 3, (npy_intp[]){threads, -1, 256}))
    return false;
  pair->width = (size_t)width;
  pair->cumulative = PyArray_DATA(cumulative);
  pair->local = PyArray_DATA(local);
  pair->channels = (size_t)PyArray_DIM(seen, 1);
  pair->seen = PyArray_DATA(seen);
  return true;
}

static PyObject *compare(PyObject *module, PyObject *arguments) {
  PyObject *type = ((const rq_py_state *)PyModule_GetState(module))->interpreter_type;
  rq_py_interpreter *reference, *candidate;
  PyObject *reference_batch, *candidate_batch, *tuples, *result = NULL;
  if (!PyArg_ParseTuple(arguments, "(O!O)(O!O)O!", type, &reference, &reference_batch, type, &candidate,
                        &candidate_batch, &PyTuple_Type, &tuples))
    return NULL;
  const size_t count = (size_t)PyTuple_Size(tuples), threads = rq_pool_threads(candidate->core->pool);
  rq_pair *pairs = PyMem_Calloc(count, sizeof *pairs);
  if (!pairs) return PyErr_NoMemory();
  bool ok = true;
  for (size_t i = 0; ok && i < count; i++)
    ok = read_pair(PyTuple_GetItem(tuples, (Py_ssize_t)i), (npy_intp)threads, &pairs[i]);

  rq_compared_model r = {reference->core, {0}, RQ_NO_OUTPUTS};
  rq_compared_model c = {candidate->core, {0}, RQ_NO_OUTPUTS};
  rq_py_arrays r_arrays = {0}, c_arrays = {0};
  if (ok && rq_py_view_batch(reference_batch, &r_arrays, &r.batch) &&
      rq_py_view_batch(candidate_batch, &c_arrays, &c.batch) && rq_py_begin(candidate, reference) &&
      rq_py_end(candidate, reference, rq_compare(&r, &c, count, pairs))) {
    PyObject *expected = rq_py_copy_outputs(&r.outputs, r.batch.count);
    if (expected) result = Py_BuildValue("NN", expected, rq_py_copy_outputs(&c.outputs, c.batch.count));
  }
  rq_free_outputs(&r.outputs);
  rq_free_outputs(&c.outputs);
  rq_py_release_arrays(&r_arrays);
  rq_py_release_arrays(&c_arrays);
  PyMem_Free(pairs);
  return result;
}

PyMethodDef rq_py_statistics_methods[] = {{"compare", compare, METH_VARARGS}, {0}};
