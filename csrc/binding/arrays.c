/* Between NumPy's arrays and the core's. */
#include "binding/binding.h"

#include <string.h>

static const int numpy_types[RQ_DTYPE_COUNT] = {
    [RQ_FLOAT32] = NPY_FLOAT32, [RQ_FLOAT16] = NPY_FLOAT16,     [RQ_FLOAT64] = NPY_FLOAT64,
    [RQ_INT4] = NPY_INT8,       [RQ_INT8] = NPY_INT8,           [RQ_UINT8] = NPY_UINT8,
    [RQ_INT16] = NPY_INT16,     [RQ_UINT16] = NPY_UINT16,       [RQ_INT32] = NPY_INT32,
    [RQ_UINT32] = NPY_UINT32,   [RQ_INT64] = NPY_INT64,         [RQ_UINT64] = NPY_UINT64,
    [RQ_BOOL] = NPY_BOOL,       [RQ_COMPLEX64] = NPY_COMPLEX64, [RQ_RESOURCE] = NPY_INT32,
    [RQ_INT2] = NPY_INT8,
};

bool rq_py_find_dtype(const char *name, rq_dtype *dtype) {
  for (*dtype = 0; *dtype < RQ_DTYPE_COUNT; ++*dtype)
    if (strcmp(name, rq_dtype_name(*dtype)) == 0) return true;
  PyErr_Format(PyExc_TypeError, "unsupported element type %s", name);
  return false;
}

static bool dtype_of(PyArrayObject *array, rq_dtype *dtype) {
  for (int exactly = 1; exactly >= 0; exactly--) { /* the looser test is much slower */
    for (*dtype = 0; *dtype < RQ_RESOURCE; ++*dtype) {
      const int given = PyArray_TYPE(array), wanted = numpy_types[*dtype];
      if (*dtype != RQ_INT4 && (exactly ? given == wanted : PyArray_EquivTypenums(given, wanted)))
        return true;
    }
  }
  PyErr_Format(PyExc_TypeError, "unsupported element type %S", (PyObject *)PyArray_DESCR(array));
  return false;
}

/* From dims[begin] to dims[end - 1]. */
static bool make_shape(const npy_intp *dims, int begin, Py_ssize_t end, rq_shape *shape) {
  bool fits = end - begin <= RQ_MAX_RANK;
  *shape = (rq_shape){0};
  for (Py_ssize_t axis = begin; fits && axis < end; axis++) {
    shape->dims[shape->rank++] = (int32_t)dims[axis];
    fits = (int32_t)dims[axis] == dims[axis];
  }
  if (!fits)
    PyErr_Format(PyExc_ValueError, "a tensor has at most %d axes and %d elements", RQ_MAX_RANK, INT32_MAX);
  return fits;
}

bool rq_py_read_shape(PyObject *tuple, rq_shape *shape) {
  const Py_ssize_t rank = PyTuple_Size(tuple);
  npy_intp dims[RQ_MAX_RANK];
  for (Py_ssize_t axis = 0; axis < rank && axis < RQ_MAX_RANK; axis++)
    dims[axis] = PyLong_AsSsize_t(PyTuple_GetItem(tuple, axis));
  return !PyErr_Occurred() && make_shape(dims, 0, rank, shape);
}

PyObject *rq_py_shape_tuple(const rq_shape *shape) {
  npy_intp dims[RQ_MAX_RANK];
  for (int axis = 0; axis < shape->rank; axis++) dims[axis] = shape->dims[axis];
  return PyArray_IntTupleFromIntp(shape->rank, dims);
}

bool rq_py_is_array_of(PyObject *object, rq_dtype dtype, const rq_shape *shape) {
  PyArrayObject *array = (PyArrayObject *)object;
  bool same = PyArray_CheckExact(object) && PyArray_TYPE(array) == numpy_types[dtype] &&
              PyArray_NDIM(array) == shape->rank;
  for (int axis = 0; same && axis < shape->rank; axis++) same = PyArray_DIM(array, axis) == shape->dims[axis];
  return same;
}

bool rq_py_expect_table(const char *name, PyArrayObject *array, int type, int rank, const npy_intp *shape) {
  bool fits = PyArray_TYPE(array) == type && PyArray_ISCARRAY(array) && PyArray_NDIM(array) == rank;
  for (int i = 0; fits && i < rank; i++) fits = shape[i] < 0 || PyArray_DIM(array, i) == shape[i];
  return fits || PyErr_Format(PyExc_ValueError, "%s has the wrong type, shape or layout", name);
}

PyArrayObject *rq_py_dense_array(PyObject *object, rq_dtype dtype) {
  return (PyArrayObject *)PyArray_FROM_OTF(object, numpy_types[dtype], NPY_ARRAY_IN_ARRAY);
}

PyObject *rq_py_copy_array(const rq_array *array, Py_ssize_t samples) {
  npy_intp dims[1 + RQ_MAX_RANK] = {samples};
  int rank = samples >= 0;
  for (int axis = 0; axis < array->shape.rank; axis++) dims[rank++] = array->shape.dims[axis];
  PyArrayObject *copy = (PyArrayObject *)PyArray_SimpleNew(rank, dims, numpy_types[array->dtype]);
  if (copy) memcpy(PyArray_DATA(copy), array->data, (size_t)PyArray_NBYTES(copy));
  return (PyObject *)copy;
}

PyObject *rq_py_array_within(PyObject *owner, const rq_array *array) {
  npy_intp dims[RQ_MAX_RANK];
  for (int axis = 0; axis < array->shape.rank; axis++) dims[axis] = array->shape.dims[axis];
  PyObject *view =
      PyArray_SimpleNewFromData(array->shape.rank, dims, numpy_types[array->dtype], (void *)array->data);
  if (view && PyArray_SetBaseObject((PyArrayObject *)view, Py_NewRef(owner)) < 0) Py_CLEAR(view);
  return view;
}

/* With `samples`, takes the first axis off each shape and reports its extent there. */
static bool view_arrays(PyObject *tuple, rq_py_arrays *arrays, npy_intp *samples) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  *arrays = (rq_py_arrays){0};
  if (count < 0) return false;
  *arrays = (rq_py_arrays){(size_t)count, PyMem_Calloc((size_t)count, sizeof(rq_array)), PyTuple_New(count)};
  if (!arrays->at || !arrays->owners) return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < count; i++) {
    PyObject *given = PyTuple_GetItem(tuple, i);
    const bool is_dense = PyArray_Check(given) && PyArray_ISCARRAY_RO((PyArrayObject *)given);
    PyObject *owner =
        is_dense ? Py_NewRef(given) : PyArray_FROM_OF(given, NPY_ARRAY_IN_ARRAY | NPY_ARRAY_NOTSWAPPED);
    if (!owner || PyTuple_SetItem(arrays->owners, i, owner) < 0) return false;
    PyArrayObject *array = (PyArrayObject *)owner;
    if (samples && (!PyArray_NDIM(array) || (i && PyArray_DIM(array, 0) != *samples)))
      return PyErr_Format(PyExc_ValueError,
                          "every input needs the same number of samples along its first axis");
    if (samples) *samples = PyArray_DIM(array, 0);
    const int skipped = samples != NULL;
    arrays->at[i].data = PyArray_DATA(array);
    if (!dtype_of(array, &arrays->at[i].dtype)) return false;
    if (!make_shape(PyArray_DIMS(array), skipped, PyArray_NDIM(array), &arrays->at[i].shape)) return false;
  }
  return true;
}

bool rq_py_view_arrays(PyObject *tuple, rq_py_arrays *arrays) { return view_arrays(tuple, arrays, NULL); }

bool rq_py_view_batch(PyObject *tuple, rq_py_arrays *arrays, rq_batch *batch) {
  PyObject *inputs;
  PyArrayObject *positions, *feedback;
  npy_intp samples = 0;
  *arrays = (rq_py_arrays){0};
  *batch = (rq_batch){0};
  if (!PyArg_ParseTuple(tuple, "nOnOO!", &batch->subgraph, &inputs, &batch->first, &positions, &PyArray_Type,
                        &feedback) ||
      !view_arrays(inputs, arrays, &samples) ||
      !rq_py_expect_table("feedback", feedback, NPY_INT64, 2, (npy_intp[]){-1, 2}))
    return false;
  if (PyArray_Check((PyObject *)positions)) {
    if (!rq_py_expect_table("positions", positions, NPY_INT64, 1, &samples)) return false;
    batch->positions = PyArray_DATA(positions);
  }
  batch->count = (size_t)samples;
  batch->input_count = arrays->count;
  batch->inputs = arrays->at;
  batch->feedback_count = (size_t)PyArray_DIM(feedback, 0);
  batch->feedback = PyArray_DATA(feedback);
  return true;
}

void rq_py_release_arrays(rq_py_arrays *arrays) {
  PyMem_Free(arrays->at);
  Py_XDECREF(arrays->owners);
}
