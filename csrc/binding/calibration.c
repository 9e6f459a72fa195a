/* requant._native._core.calibrate, which gathers a batch's statistics into tables that the caller owns: NumPy
 * arrays, and a capsule of histograms. */
#include "binding/binding.h"
#include "runtime/calibrate.h"

static const char HISTOGRAMS[] = "requant.histograms";

static void free_histograms(PyObject *capsule) {
  rq_histograms_destroy(PyCapsule_GetPointer(capsule, HISTOGRAMS));
}

static PyObject *new_histograms(PyObject *module, PyObject *arguments) {
  size_t count;
  rq_histograms *histograms;
  if (!PyArg_ParseTuple(arguments, "n", &count)) return NULL;
  const rq_status status = rq_histograms_create(count, &histograms);
  if (status != RQ_OK) return rq_py_raise(PyModule_GetState(module), status);
  PyObject *capsule = PyCapsule_New(histograms, HISTOGRAMS, free_histograms);
  if (!capsule) rq_histograms_destroy(histograms);
  return capsule;
}

static PyObject *read_histogram(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *capsule;
  size_t index;
  if (!PyArg_ParseTuple(arguments, "On", &capsule, &index)) return NULL;
  const rq_histograms *histograms = PyCapsule_GetPointer(capsule, HISTOGRAMS);
  if (!histograms) return NULL;
  if (index >= rq_histograms_count(histograms)) return PyErr_Format(PyExc_IndexError, "no such histogram");
  PyObject *counts = PyArray_SimpleNew(1, (npy_intp[]){RQ_HISTOGRAM_BINS}, NPY_UINT64);
  if (counts) rq_histograms_read(histograms, index, PyArray_DATA((PyArrayObject *)counts));
  return counts;
}

static bool read_tables(PyObject *tuple, const rq_batch *batch, rq_calibration *calibration) {
  PyArrayObject *tensors, *limits, *channels;
  PyObject *capsule;
  if (!PyArg_ParseTuple(tuple, "O!O!O!O", &PyArray_Type, &tensors, &PyArray_Type, &limits, &PyArray_Type,
                        &channels, &capsule) ||
      !rq_py_expect_table("tensors", tensors, NPY_INT32, 2, (npy_intp[]){-1, 3}) ||
      !rq_py_expect_table("limits", limits, NPY_FLOAT32, 2, (npy_intp[]){PyArray_DIM(tensors, 0), 2}) ||
      !rq_py_expect_table("channels", channels, NPY_FLOAT64, 3,
                          (npy_intp[]){(npy_intp)batch->count, RQ_CHANNEL_STATISTICS, -1}))
    return false;
  *calibration = (rq_calibration){
      .tensor_count = (size_t)PyArray_DIM(tensors, 0),
      .tensors = PyArray_DATA(tensors),
      .limits = PyArray_DATA(limits),
      .channel_count = (size_t)PyArray_DIM(channels, 2),
      .channels = PyArray_DATA(channels),
      .histograms = PyCapsule_GetPointer(capsule, HISTOGRAMS),
  };
  return calibration->histograms;
}

static PyObject *calibrate(PyObject *module, PyObject *arguments) {
  const rq_py_state *state = PyModule_GetState(module);
  rq_py_interpreter *self;
  PyObject *samples, *tables;
  if (!PyArg_ParseTuple(arguments, "O!OO!", state->interpreter_type, &self, &samples, &PyTuple_Type, &tables))
    return NULL;
  rq_batch batch;
  rq_py_arrays inputs;
  rq_calibration calibration;
  const bool ok = rq_py_view_batch(samples, &inputs, &batch) && read_tables(tables, &batch, &calibration) &&
                  rq_py_begin(self, NULL) &&
                  rq_py_end(self, NULL, rq_calibrate(self->core, &batch, &calibration));
  rq_py_release_arrays(&inputs);
  return ok ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef rq_py_calibration_methods[] = {{"new_histograms", new_histograms, METH_VARARGS},
                                           {"read_histogram", read_histogram, METH_VARARGS},
                                           {"calibrate", calibrate, METH_VARARGS},
                                           {0}};
