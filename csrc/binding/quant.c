/* The arithmetic behind requant.quant, which checks the ranges of all arguments. */
#include "binding/binding.h"
#include "quant/activation.h"
#include "quant/rescale.h"

static PyObject *make_multiplier(PyObject *module, PyObject *arguments) {
  (void)module;
  double real;
  if (!PyArg_ParseTuple(arguments, "d", &real)) return NULL;
  const rq_multiplier multiplier = rq_make_multiplier(real);
  return Py_BuildValue("ii", multiplier.mantissa, multiplier.exponent);
}

/* The roundings that requant.quant offers. */
static bool find_rounding(PyObject *name, rq_rounding *rounding) {
  static const struct {
    const char *name;
    rq_rounding rounding;
  } offered[] = {
      {"double", RQ_ROUND_TWICE}, {"double_up", RQ_ROUND_TWICE_UP}, {"single", RQ_ROUND_ONCE},
      {"wide", RQ_ROUND_WIDE},    {"float32", RQ_ROUND_FLOAT32},    {"float64", RQ_ROUND_FLOAT64},
  };
  for (size_t i = 0; i < RQ_COUNT_OF(offered) && PyUnicode_Check(name); i++) {
    *rounding = offered[i].rounding;
    if (PyUnicode_CompareWithASCIIString(name, offered[i].name) == 0) return true;
  }
  rq_set_message("choose from");
  for (size_t i = 0; i < RQ_COUNT_OF(offered); i++) rq_add_message("%s %s", i ? "," : "", offered[i].name);
  PyErr_Format(PyExc_ValueError, "unknown rounding %R; %s", name, rq_error_message());
  return false;
}

/* Accumulator i is scaled by factor i % (number of factors). */
static PyObject *rescale(PyObject *module, PyObject *arguments) {
  (void)module;
  PyObject *given_values, *given_factors, *name, *result = NULL;
  rq_rounding rounding;
  if (!PyArg_ParseTuple(arguments, "OOO", &given_values, &given_factors, &name) ||
      !find_rounding(name, &rounding))
    return NULL;
  PyArrayObject *values = rq_py_dense_array(given_values, RQ_INT64);
  PyArrayObject *factors = values ? rq_py_dense_array(given_factors, RQ_FLOAT64) : NULL;
  if (factors) result = PyArray_ZEROS(PyArray_NDIM(values), PyArray_DIMS(values), NPY_INT32, 0);
  if (result) {
    const npy_intp count = PyArray_SIZE(values), channels = PyArray_SIZE(factors);
    const int64_t *x = PyArray_DATA(values);
    const double *reals = PyArray_DATA(factors);
    int32_t *y = PyArray_DATA((PyArrayObject *)result);
    Py_BEGIN_ALLOW_THREADS
    for (npy_intp channel = 0; channel < channels; channel++) {
      const rq_multiplier multiplier = rq_make_multiplier(reals[channel]);
      for (npy_intp i = channel; i < count; i += channels) y[i] = rq_rescale(x[i], multiplier, rounding);
    }
    Py_END_ALLOW_THREADS
  }
  Py_XDECREF((PyObject *)values);
  Py_XDECREF((PyObject *)factors);
  return result;
}

static PyObject *activation_range(PyObject *module, PyObject *arguments) {
  const char *name, *type, *target_name;
  float scale;
  int zero_point;
  rq_dtype dtype;
  if (!PyArg_ParseTuple(arguments, "ssfis", &name, &type, &scale, &zero_point, &target_name) ||
      !rq_py_find_dtype(type, &dtype))
    return NULL;
  const rq_target *target;
  const rq_status status = rq_find_target(target_name, &target);
  if (status != RQ_OK) return rq_py_raise(PyModule_GetState(module), status);
  rq_bounds bounds;
  if (!rq_find_activation(name, &bounds))
    return PyErr_Format(PyExc_ValueError,
                        "unknown activation %s; use none, relu, relu6, relu_n1_to_1 or relu_0_to_1", name);
  const rq_code_range range = rq_activation_range(bounds, dtype, scale, zero_point, &target->activation);
  return Py_BuildValue("ii", range.min, range.max);
}

PyMethodDef rq_py_quant_methods[] = {
    {"make_multiplier", make_multiplier, METH_VARARGS},
    {"rescale", rescale, METH_VARARGS},
    {"activation_range", activation_range, METH_VARARGS},
    {0},
};
