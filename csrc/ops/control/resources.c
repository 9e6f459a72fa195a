/* Resource variables: named values that all the subgraphs of a model share, and that outlast a call. */
#include "ops/control/resources.h"

#include <string.h>

#include "ops/control/control.h"
#include "ops/expect.h"
#include "ops/options.h"

enum { HANDLE, VALUE };

void rq_reset_resources(rq_resources *resources) {
  rq_resource *variables = resources->variables.data;
  for (size_t i = 0; i < resources->count; i++) variables[i].assigned = false;
  memset(resources->called, 0, sizeof resources->called);
}

void rq_free_resources(rq_resources *resources) {
  rq_resource *variables = resources->variables.data;
  for (size_t i = 0; i < resources->count; i++) rq_buffer_free(&variables[i].value.own);
  rq_buffer_free(&resources->variables);
}

/* FNV-1a. */
static uint64_t hash_text(uint64_t hash, const char *text) {
  for (; *text; text++) hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
  return hash;
}

/* The variables form a digital search tree under the first: each bit of a name's hash picks a child. */
static rq_status find_or_add(const rq_node *node, const char *container, const char *name, int32_t *handle) {
  rq_resources *resources = node->host->resources;
  RQ_TRY(rq_buffer_extend(&resources->variables, node->memory.budget,
                          (resources->count + 1) * sizeof(rq_resource)));
  rq_resource *known = resources->variables.data;
  uint64_t path = hash_text(hash_text(0xcbf29ce484222325U, container), name);
  for (*handle = 0; (size_t)*handle < resources->count; path >>= 1) {
    if (strcmp(known[*handle].name, name) == 0 && strcmp(known[*handle].container, container) == 0)
      return RQ_OK;
    int32_t *child = &known[*handle].children[path & 1];
    if (!*child) *child = (int32_t)resources->count;
    *handle = *child;
  }
  known[resources->count++] = (rq_resource){.container = container, .name = name};
  return RQ_OK;
}

rq_status rq_var_handle_prepare(rq_node *node) {
  int32_t handle;
  RQ_TRY(rq_expect_dtype(node, rq_output(node, 0), RQ_HANDLE | RQ_I32));
  RQ_TRY(find_or_add(node, rq_option_text(node, "container", ""), rq_option_text(node, "shared_name", ""),
                     &handle));
  RQ_TRY(rq_define_output(node, 0, &(rq_shape){0}));
  return rq_store_plan(node, &handle, sizeof handle);
}

rq_status rq_var_handle_run(const rq_node *node) {
  memcpy(rq_output(node, 0)->data, node->plan, sizeof(int32_t));
  return RQ_OK;
}

static rq_status expect_handle(const rq_node *node) {
  RQ_TRY(rq_expect_dtype(node, rq_input(node, HANDLE), RQ_HANDLE | RQ_I32));
  return rq_expect_count(node, rq_input(node, HANDLE), 1);
}

static rq_status resolve(const rq_node *node, rq_resource **variable) {
  const rq_resources *resources = node->host->resources;
  const int32_t handle = *(const int32_t *)rq_input(node, HANDLE)->data;
  if (handle < 0 || (size_t)handle >= resources->count)
    return rq_bad_data(node, rq_input(node, HANDLE), "%d is not the handle of any variable", handle);
  *variable = (rq_resource *)resources->variables.data + handle;
  return RQ_OK;
}

rq_status rq_read_variable_prepare(rq_node *node) {
  RQ_TRY(expect_handle(node));
  return node->late ? RQ_OK : RQ_DEFERRED; /* the shape is that of the last value assigned */
}

rq_status rq_read_variable_run(const rq_node *node) {
  rq_resource *variable;
  RQ_TRY(resolve(node, &variable));
  if (!variable->assigned)
    return rq_invalid(node, NULL, "variable \"%s\" is read before it has a value", variable->name);
  RQ_TRY(rq_expect_same_dtype(node, rq_output(node, 0), &variable->value));
  return rq_assign_tensor(node, rq_output(node, 0), &variable->value.shape, variable->value.data);
}

rq_status rq_assign_variable_prepare(rq_node *node) { return expect_handle(node); }

rq_status rq_assign_variable_run(const rq_node *node) {
  const rq_tensor *value = rq_input(node, VALUE);
  rq_resource *variable;
  RQ_TRY(resolve(node, &variable));
  variable->assigned = false;
  variable->value.dtype = value->dtype;
  RQ_TRY(rq_assign_tensor(node, &variable->value, &value->shape, value->data));
  variable->assigned = true;
  return RQ_OK;
}
