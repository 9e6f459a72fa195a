/* Copies a call's outputs, tensors and shapes from the core into Python lists. */
#include <string.h>

#include "binding/binding.h"

PyObject *rq_py_list(size_t count, PyObject *(*item)(const void *context, size_t i), const void *context) {
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *made = item(context, i);
    if (!made || PyList_SetItem(list, (Py_ssize_t)i, made) < 0) Py_CLEAR(list);
  }
  return list;
}

typedef struct {
  const rq_array *arrays;
  size_t samples;
} batch_outputs;

static PyObject *batch_output_at(const void *context, size_t i) {
  const batch_outputs *outputs = context;
  return rq_py_copy_array(&outputs->arrays[i], (Py_ssize_t)outputs->samples);
}

PyObject *rq_py_copy_outputs(const rq_outputs *outputs, size_t samples) {
  return rq_py_list(outputs->count, batch_output_at, &(batch_outputs){outputs->arrays, samples});
}

static PyObject *output_at(const void *frame, size_t i) {
  const rq_tensor *output = ((const rq_frame *)frame)->outputs[i];
  return rq_py_copy_array(&(rq_array){output->dtype, output->shape, output->data}, -1);
}

PyObject *rq_py_frame_outputs(const rq_frame *frame) {
  return rq_py_list(frame->subgraph->outputs.count, output_at, frame);
}

static bool is_computed(const rq_tensor *tensor) {
  return tensor->data && tensor->data != tensor->spec->data;
}

typedef struct {
  const rq_tensor *tensors;
  PyObject *buffer;
  char **next;
} copier;

static PyObject *tensor_at(const void *context, size_t i) {
  const copier *into = context;
  const rq_tensor *tensor = &into->tensors[i];
  if (!is_computed(tensor)) return Py_NewRef(Py_None);
  const rq_array copy = {tensor->dtype, tensor->shape, memcpy(*into->next, tensor->data, rq_bytes(tensor))};
  *into->next += rq_size_aligned(rq_bytes(tensor));
  return rq_py_array_within(into->buffer, &copy);
}

/* All tensors lie in one buffer. malloc reuses a large allocation from call to call, whereas it returns many
 * smaller ones to the system, whose pages must then be mapped again. */
PyObject *rq_py_frame_tensors(const rq_frame *frame) {
  const size_t count = frame->subgraph->tensor_count;
  npy_intp bytes = 0;
  for (size_t i = 0; i < count; i++)
    if (is_computed(&frame->tensors[i])) bytes += (npy_intp)rq_size_aligned(rq_bytes(&frame->tensors[i]));
  PyObject *buffer = PyArray_SimpleNew(1, &bytes, NPY_UINT8);
  if (!buffer) return NULL;
  char *next = PyArray_DATA((PyArrayObject *)buffer);
  PyObject *list = rq_py_list(count, tensor_at, &(copier){frame->tensors, buffer, &next});
  Py_DECREF(buffer);
  return list;
}

static PyObject *shape_at(const void *frame, size_t i) {
  const rq_tensor *tensor = &((const rq_frame *)frame)->tensors[i];
  return tensor->origin == RQ_LATE ? Py_NewRef(Py_None) : rq_py_shape_tuple(&tensor->shape);
}

PyObject *rq_py_frame_shapes(const rq_frame *frame) {
  return rq_py_list(frame->subgraph->tensor_count, shape_at, frame);
}
