/* What the files of requant._native._core share. Each entry point validates, allocates, drops the GIL and
 * calls the core. */
#ifndef RQ_BINDING_BINDING_H
#define RQ_BINDING_BINDING_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_1_25_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL rq_numpy_api
#ifndef RQ_IMPORTS_NUMPY
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "runtime/batch.h"

/* module.c */

typedef struct {
  PyObject *model_error, *unsupported_error, *device_error, *target_warning;
  PyObject *interpreter_type;
} rq_py_state;

/* Raises the exception for a failed status, with the core's message. Returns NULL. */
PyObject *rq_py_raise(const rq_py_state *state, rq_status status);

/* The module's functions, by the file that defines them. */
extern PyMethodDef rq_py_facts_methods[], rq_py_targets_methods[], rq_py_quant_methods[],
    rq_py_statistics_methods[], rq_py_calibration_methods[], rq_py_hexagon_methods[];

/* facts.c */

/* Appends `item` and gives it up. On failure gives up the list too, and sets it to NULL. */
void rq_py_append(PyObject **list, PyObject *item);
PyObject *rq_py_dtype_names(rq_dtypes set);

/* arrays.c. Functions that return bool have raised an exception if it is false. */

bool rq_py_find_dtype(const char *name, rq_dtype *dtype);
bool rq_py_read_shape(PyObject *tuple, rq_shape *shape);
PyObject *rq_py_shape_tuple(const rq_shape *shape);

bool rq_py_is_array_of(PyObject *object, rq_dtype dtype, const rq_shape *shape); /* never raises */

/* For an array that the core uses in place. A negative size in `shape` stands for any. */
bool rq_py_expect_table(const char *name, PyArrayObject *array, int type, int rank, const npy_intp *shape);

/* `object` as a dense, aligned array of `dtype`; a copy only if it is not one yet. */
PyArrayObject *rq_py_dense_array(PyObject *object, rq_dtype dtype);

/* A new array with a copy of the data. Unless `samples` is negative, it has that many along an extra first
 * axis. */
PyObject *rq_py_copy_array(const rq_array *array, Py_ssize_t samples);

/* A view of memory that `owner` keeps alive. */
PyObject *rq_py_array_within(PyObject *owner, const rq_array *array);

/* Views of a tuple of NumPy arrays, valid until rq_py_release_arrays, which must follow even a failure. */
typedef struct {
  size_t count;
  rq_array *at;
  PyObject *owners;
} rq_py_arrays;
bool rq_py_view_arrays(PyObject *tuple, rq_py_arrays *arrays);
void rq_py_release_arrays(rq_py_arrays *arrays);

/* The same for a requant._runtime.instance.CoreBatch, whose arrays have samples along their first axis. */
bool rq_py_view_batch(PyObject *tuple, rq_py_arrays *arrays, rq_batch *batch);

/* results.c */

/* A list of item(context, 0), item(context, 1) and so on, made in that order. */
PyObject *rq_py_list(size_t count, PyObject *(*item)(const void *context, size_t i), const void *context);

/* Lists of copies. */
PyObject *rq_py_copy_outputs(const rq_outputs *outputs, size_t samples);
PyObject *rq_py_frame_outputs(const rq_frame *frame);

/* For each tensor a copy, or None if it has no value or is the file's constant.
 * The copies share one block. */
PyObject *rq_py_frame_tensors(const rq_frame *frame);

/* For each tensor its shape, or None if that is known only by running. */
PyObject *rq_py_frame_shapes(const rq_frame *frame);

/* graph.c */

/* Adds the subgraphs that requant._model.marshalling describes, and appends to the list `owners` what
 * the graph borrows. */
bool rq_py_build_graph(const rq_py_state *state, PyObject *subgraphs, rq_graph *graph, PyObject *owners);

/* interpreter.c */

/* The name of a capsule that holds an rq_backend. */
#define RQ_PY_BACKEND "requant.backend"

typedef struct {
  PyObject_HEAD
  rq_graph *graph;
  rq_interpreter *core;
  PyObject *owners; /* constants, and the backend's capsule */
  atomic_bool busy;
  PyThreadState *caller; /* while the GIL is dropped */
  double next_poll;
  size_t warnings_given;
  bool surveys; /* made for rq_py_survey: its graph need not be able to run, and it gives no warnings */
} rq_py_interpreter;

extern PyType_Spec rq_py_interpreter_spec;

/* Bracket every use of self->core. Between them the GIL is dropped and Ctrl-C cancels. rq_py_end raises for a
 * failed `status` and gives any new warnings. A call that also uses a second interpreter passes it as
 * `other`. */
bool rq_py_begin(rq_py_interpreter *self, rq_py_interpreter *other);
bool rq_py_end(rq_py_interpreter *self, rq_py_interpreter *other, rq_status status);

/* targets.c */

PyObject *rq_py_survey(rq_py_interpreter *self, PyObject *arguments);

#endif
