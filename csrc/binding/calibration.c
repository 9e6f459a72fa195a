/* requant._native._core.calibrate, which gathers a batch's statistics into arrays that the caller owns. */
#include "binding/binding.h"
#include "runtime/calibrate.h"

static bool gather(rq_py_interpreter *self, const rq_batch *batch, PyArrayObject *tensors,
                   PyArrayObject *channels, PyArrayObject *histograms) {
  if (!rq_py_expect_table("tensors", tensors, NPY_INT32, 2, (npy_intp[]){-1, 2})) return false;
  const npy_intp count = PyArray_DIM(tensors, 0), threads = (npy_intp)rq_pool_threads(self->core->pool);
  if (!rq_py_expect_table("channels", channels, NPY_FLOAT32, 3,
                          (npy_intp[]){(npy_intp)batch->count, RQ_CHANNEL_STATISTICS, -1}) ||
      !rq_py_expect_table("histograms", histograms, NPY_UINT64, 3,
                          (npy_intp[]){threads, count, RQ_HISTOGRAM_BINS}))
    return false;
  const rq_calibration calibration = {
      .tensor_count = (size_t)count,
      .tensors = PyArray_DATA(tensors),
      .channel_count = (size_t)PyArray_DIM(channels, 2),
      .channels = PyArray_DATA(channels),
      .histograms = PyArray_DATA(histograms),
  };
  return rq_py_begin(self, NULL) && rq_py_end(self, NULL, rq_calibrate(self->core, batch, &calibration));
}

static PyObject *calibrate(PyObject *module, PyObject *arguments) {
  const rq_py_state *state = PyModule_GetState(module);
  rq_py_interpreter *self;
  rq_batch batch = {0};
  PyObject *tuple;
  PyArrayObject *tensors, *channels, *histograms;
  if (!PyArg_ParseTuple(arguments, "O!nOnO!O!O!", state->interpreter_type, &self, &batch.subgraph, &tuple,
                        &batch.first, &PyArray_Type, &tensors, &PyArray_Type, &channels, &PyArray_Type,
                        &histograms))
    return NULL;
  rq_py_arrays inputs;
  const bool ok =
      rq_py_view_batch(tuple, &inputs, &batch) && gather(self, &batch, tensors, channels, histograms);
  rq_py_release_arrays(&inputs);
  return ok ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef rq_py_calibration_methods[] = {{"calibrate", calibrate, METH_VARARGS}, {0}};
