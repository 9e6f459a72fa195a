/* The Python binding of the Hexagon backend: the backend as a capsule, and its placements and lowered
 * graphs as plain lists. */
#include "binding/binding.h"
#include "hexagon/backend.h"

#include <string.h>

static const char HAZARD_ADVICE[] =
    "Interpreter.offload shows each such hazard, and Hexagon(hazards=\"cpu\") keeps them on the CPU";

static void destroy_capsule(PyObject *capsule) {
  rq_hexagon_destroy(PyCapsule_GetPointer(capsule, RQ_PY_BACKEND));
}

/* `device` is None, ("host",), ("vendor", library) or ("emulator", qemu, program, timeout). */
static bool open_driver(const rq_py_state *state, PyObject *device, rq_nn_driver **driver) {
  if (device == Py_None) return true;
  const char *kind, *path = "", *program = "";
  double timeout = 0;
  if (!PyTuple_Check(device)) return PyErr_Format(PyExc_TypeError, "the device must be a tuple or None");
  if (!PyArg_ParseTuple(device, "s|yyd", &kind, &path, &program, &timeout)) return false;
  rq_status status = RQ_OK;
  if (strcmp(kind, "emulator") == 0)
    status = rq_nn_open_emulator(path, program, timeout, driver);
  else if (strcmp(kind, "vendor") == 0)
    status = rq_nn_open_vendor(path, driver);
  else
    *driver = rq_nn_open_host();
  return status == RQ_OK || rq_py_raise(state, status);
}

static PyObject *hexagon_backend(PyObject *module, PyObject *arguments) {
  const rq_py_state *state = PyModule_GetState(module);
  rq_hexagon_settings settings = {.advice = HAZARD_ADVICE};
  PyObject *device;
  Py_ssize_t version_bytes;
  int avoid_hazards, keep_listings;
  if (!PyArg_ParseTuple(arguments, "Oy#nnpiiIp", &device, &settings.versions, &version_bytes,
                        &settings.partitions.max_partitions, &settings.partitions.min_nodes, &avoid_hazards,
                        &settings.max_batch_size, &settings.levels.debug, &settings.levels.powersave,
                        &keep_listings) ||
      !open_driver(state, device, &settings.driver))
    return NULL;
  settings.version_count = (size_t)version_bytes / sizeof(int32_t);
  settings.partitions.avoid_hazards = avoid_hazards;
  settings.keep_listings = keep_listings;
  rq_backend *backend;
  const rq_status status = rq_hexagon_create(&settings, &backend);
  if (status != RQ_OK) return rq_py_raise(state, status);
  PyObject *capsule = PyCapsule_New(backend, RQ_PY_BACKEND, destroy_capsule);
  if (!capsule) rq_hexagon_destroy(backend);
  return capsule;
}

/* A list of what `convert` makes of each item of an array. */
static PyObject *list_of(const void *items, size_t count, size_t size, PyObject *(*convert)(const void *)) {
  PyObject *list = PyList_New((Py_ssize_t)count);
  for (size_t i = 0; list && i < count; i++) {
    PyObject *item = convert((const char *)items + i * size);
    if (!item || PyList_SetItem(list, (Py_ssize_t)i, item) < 0) Py_CLEAR(list);
  }
  return list;
}

static PyObject *from_index(const void *index) { return PyLong_FromLong(*(const int32_t *)index); }

static PyObject *from_indices(rq_indices indices) {
  return list_of(indices.at, indices.count, sizeof *indices.at, from_index);
}

static PyObject *from_extents(const uint32_t *extents) {
  return Py_BuildValue("[IIII]", extents[0], extents[1], extents[2], extents[3]);
}

static PyObject *from_input(const void *item) {
  const rq_nn_input *input = item;
  return Py_BuildValue("[II]", input->src_id, input->output_idx);
}

static PyObject *from_output(const void *item) {
  const rq_nn_output *output = item;
  return Py_BuildValue("{sNsI}", "shape", from_extents(output->max_sizes), "elementsize",
                       output->elementsize);
}

static PyObject *from_const(const void *item) {
  const rq_listed_const *constant = item;
  const rq_nn_const_def *def = &constant->def;
  const rq_shape flat = {1, {(int32_t)(def->bytes / rq_dtype_size(constant->dtype))}};
  return Py_BuildValue("{sIsNsssN}", "id", def->id, "shape", from_extents(def->shape), "dtype",
                       rq_dtype_name(constant->dtype), "data",
                       rq_py_copy_array(&(rq_array){constant->dtype, flat, def->data}, -1));
}

static PyObject *from_node(const void *item) {
  const rq_nn_node_def *def = item;
  return Py_BuildValue("{sIsssIsIsNsN}", "id", def->id, "op", rq_nn_op_name(def->op), "op_id", def->op,
                       "padding", def->padding, "inputs",
                       list_of(def->inputs, def->input_count, sizeof *def->inputs, from_input), "outputs",
                       list_of(def->outputs, def->output_count, sizeof *def->outputs, from_output));
}

static PyObject *from_listing(const void *item) {
  const rq_listing *listing = item;
  return Py_BuildValue(
      "NNNN", from_indices(listing->inputs), from_indices(listing->outputs),
      list_of(listing->consts.data, listing->const_count, sizeof(rq_listed_const), from_const),
      list_of(listing->nodes.data, listing->node_count, sizeof(rq_nn_node_def), from_node));
}

static PyObject *from_place(const void *item) {
  const rq_place *place = item;
  return Py_BuildValue("izz", place->partition, place->reason, place->hazard);
}

static PyObject *hexagon_placement(PyObject *module, PyObject *capsule) {
  (void)module;
  rq_backend *backend = PyCapsule_GetPointer(capsule, RQ_PY_BACKEND);
  if (!backend) return NULL;
  rq_hexagon_survey *survey = rq_hexagon_take_survey(backend);
  if (!survey) Py_RETURN_NONE;
  const rq_placement *placement = &survey->placement;
  PyObject *result =
      Py_BuildValue("NN", list_of(placement->places, placement->node_count, sizeof(rq_place), from_place),
                    list_of(survey->listings, placement->partition_count, sizeof(rq_listing), from_listing));
  rq_hexagon_free_survey(survey);
  return result;
}

PyMethodDef rq_py_hexagon_methods[] = {
    {"hexagon_backend", hexagon_backend, METH_VARARGS},
    {"hexagon_placement", hexagon_placement, METH_O},
    {0},
};
