/* What the core knows of its targets, and the survey of a model against one. requant._targets wraps these. */
#include "binding/binding.h"
#include "ops/linear/linear.h"
#include "ops/table.h"
#include "runtime/survey.h"

static const char *const KINDS[] = {[RQ_BUG] = "bug",
                                    [RQ_REFUSAL] = "refusal",
                                    [RQ_QUIRK] = "quirk",
                                    [RQ_UNDELEGATED] = "undelegated",
                                    [RQ_GAP] = "gap"};
static const char *const NOTICES[] = {[RQ_WARNS] = "warning",
                                      [RQ_LINT_ONLY] = "lint",
                                      [RQ_WARNS_ON_DATA] = "data",
                                      [RQ_WARNS_OF_MODEL] = "warning"};

static bool find_target(PyObject *module, const char *name, const rq_target **target) {
  const rq_status status = rq_find_target(name, target);
  return status == RQ_OK || rq_py_raise(PyModule_GetState(module), status);
}

static PyObject *name_at(const void *unused, size_t i) {
  (void)unused;
  return PyUnicode_FromString(rq_target_at(i)->name);
}

static PyObject *targets(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  return rq_py_list(rq_target_count(), name_at, NULL);
}

static PyObject *describe_target(PyObject *module, PyObject *arguments) {
  const char *name;
  const rq_target *target;
  if (!PyArg_ParseTuple(arguments, "s", &name) || !find_target(module, name, &target)) return NULL;
  PyObject *known = PyList_New(0);
  for (const rq_known_diagnostic *row = target->diagnostics; known && row->id; row++)
    if (row->evidence)
      rq_py_append(&known, Py_BuildValue("ss", row->id, row->evidence == RQ_RUN ? "run" : "read"));
  return Py_BuildValue("zssNs", target->base ? target->base->name : NULL, target->runtime, target->checked,
                       known, target->format);
}

static PyObject *types_on_target(const void *form, size_t i) {
  return rq_py_dtype_names(rq_target_at(i)->coverage[*(const size_t *)form].types);
}

static PyObject *coverage(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  PyObject *rows = PyList_New(0);
  const rq_coverage *row = rq_target_at(0)->coverage;
  for (size_t form = 0; rows && row->op; form++, row++)
    rq_py_append(&rows, Py_BuildValue("siiNiN", row->op, rq_find_op(row->op)->typed_input, row->partner,
                                      rq_py_dtype_names(row->partner_types), (int)row->scales,
                                      rq_py_list(rq_target_count(), types_on_target, &form)));
  return rows;
}

static PyObject *diagnostic_row(const rq_diagnostic *row) {
  const bool is_detected = row->test || row->kind == RQ_GAP || row->notice == RQ_WARNS_OF_MODEL;
  return Py_BuildValue("sszzzsz", row->id, KINDS[row->kind], row->ops, row->effect, row->condition,
                       row->remedy, is_detected ? NOTICES[row->notice] : NULL);
}

static PyObject *diagnostics(PyObject *module, PyObject *unused) {
  (void)module, (void)unused;
  PyObject *rows = Py_BuildValue("[N]", diagnostic_row(&rq_gap_diagnostic));
  for (size_t i = 0; rows && rq_diagnostic_at(i); i++)
    rq_py_append(&rows, diagnostic_row(rq_diagnostic_at(i)));
  return rows;
}

static PyObject *sum_headroom(PyObject *module, PyObject *arguments) {
  const char *name, *type;
  int subtracts;
  const rq_target *target;
  rq_dtype dtype;
  if (!PyArg_ParseTuple(arguments, "ssp", &name, &type, &subtracts) || !find_target(module, name, &target) ||
      !rq_py_find_dtype(type, &dtype))
    return NULL;
  return PyLong_FromLong(rq_sum_headroom(&rq_undelegated(target)->binary, dtype, subtracts));
}

static PyObject *sums_in_64_bits(PyObject *module, PyObject *arguments) {
  const char *name, *op_name, *weights_type, *bias_type, *option;
  const rq_target *target;
  rq_dtype weights, bias;
  rq_linear_op op;
  if (!PyArg_ParseTuple(arguments, "ssszs", &name, &op_name, &weights_type, &bias_type, &option) ||
      !find_target(module, name, &target) || !rq_py_find_dtype(weights_type, &weights) ||
      (bias_type && !rq_py_find_dtype(bias_type, &bias)))
    return NULL;
  if (!rq_find_linear_op(op_name, &op)) return PyErr_Format(PyExc_ValueError, "%s is not a layer", op_name);
  return PyBool_FromLong(
      rq_sums_in_64_bits(&target->linear.ops[op], weights, bias_type ? &bias : NULL, option));
}

PyObject *rq_py_survey(rq_py_interpreter *self, PyObject *arguments) {
  const uint8_t *has_placeholders;
  Py_ssize_t count;
  if (!PyArg_ParseTuple(arguments, "y#", &has_placeholders, &count)) return NULL;
  if ((size_t)count != self->graph->subgraph_count)
    return PyErr_Format(PyExc_ValueError, "one flag is needed for each subgraph");
  rq_region memory = {0};
  rq_record *record = NULL;
  PyObject *rows = NULL;
  if (rq_py_begin(self, NULL) &&
      rq_py_end(self, NULL, rq_survey(self->core, has_placeholders, &memory, &record)))
    rows = PyList_New(0);
  for (; rows && record; record = record->next)
    rq_py_append(&rows, Py_BuildValue("zNiiiN", record->diagnostic ? record->diagnostic->id : NULL,
                                      PyBool_FromLong(record->status == RQ_UNSUPPORTED),
                                      record->site.subgraph, record->site.node, record->site.tensor,
                                      PyUnicode_FromFormat("%s", record->text)));
  rq_region_free(&memory);
  return rows;
}

PyMethodDef rq_py_targets_methods[] = {
    {"targets", targets, METH_NOARGS},
    {"describe_target", describe_target, METH_VARARGS},
    {"coverage", coverage, METH_NOARGS},
    {"diagnostics", diagnostics, METH_NOARGS},
    {"sum_headroom", sum_headroom, METH_VARARGS},
    {"sums_in_64_bits", sums_in_64_bits, METH_VARARGS},
    {0},
};
