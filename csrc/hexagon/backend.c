#include "hexagon/backend.h"

#include <string.h>

#include "hexagon/batch.h"
#include "hexagon/offload.h"
#include "hexagon/support.h"
#include "runtime/interpreter.h"

typedef struct {
  rq_backend base;
  rq_hexagon_settings settings;
  _Atomic(rq_hexagon_survey *) latest;
  int32_t versions[];
} hexagon;

/* One frame that is being taken over: the context of the partitioner's callbacks. */
typedef struct {
  const rq_hexagon_settings *settings;
  rq_lowering lowering;
} takeover;

static rq_status judge(void *context, rq_node *node, const char **hazard) {
  const takeover *t = context;
  const int32_t version = t->settings->versions[t->lowering.frame->subgraph->first_node + node->index];
  return rq_judge_node(&t->lowering, node, version, hazard);
}

static rq_status offload(void *context, rq_node_list nodes, rq_node **instruction) {
  const takeover *t = context;
  return rq_offload(&t->lowering, t->settings->driver, t->settings->levels, nodes.at, nodes.count,
                    instruction);
}

static rq_status warn_of_hazards(const takeover *t, const rq_placement *placement) {
  const char *advice =
      t->settings->advice ? t->settings->advice : "The setting avoid_hazards keeps it on the CPU";
  for (size_t i = 0; i < placement->node_count; i++) {
    const rq_place *place = &placement->places[i];
    const rq_node *node = &t->lowering.frame->nodes[i];
    if (!place->hazard) continue;
    if (place->partition == RQ_ON_CPU)
      RQ_TRY(rq_warn(node, "%s stays on the CPU, but the Hexagon delegate would take it, and %s",
                     node->op->name, place->hazard));
    else
      RQ_TRY(rq_warn(node, "the Hexagon delegate computes %s wrongly: %s. %s", node->op->name, place->hazard,
                     advice));
  }
  return RQ_OK;
}

static rq_status keep_listings(const rq_lowering *lowering, rq_hexagon_survey *survey) {
  for (int partition = 0; (size_t)partition < survey->placement.partition_count; partition++) {
    rq_node_list nodes;
    RQ_TRY(rq_list_partition(lowering->frame, &survey->placement, partition, &nodes));
    RQ_TRY(rq_lower(lowering, nodes.at, nodes.count, false, &survey->listings[partition]));
  }
  return RQ_OK;
}

static rq_status place_and_offload(const rq_hexagon_settings *settings, rq_frame *frame,
                                   rq_hexagon_survey *survey) {
  takeover t = {settings};
  RQ_TRY(rq_start_lowering(frame, &t.lowering));
  RQ_TRY(rq_place_nodes(frame, &settings->partitions, judge, &t, &survey->placement));
  if (settings->max_batch_size) RQ_TRY(rq_check_dynamic_batch(frame, &survey->placement));
  t.lowering.max_batch_size = settings->max_batch_size;
  if (settings->keep_listings) RQ_TRY(keep_listings(&t.lowering, survey));
  if (!settings->driver) return RQ_OK;
  if (!settings->partitions.avoid_hazards) RQ_TRY(warn_of_hazards(&t, &survey->placement));
  if (settings->max_batch_size) RQ_TRY(rq_warn_of_dynamic_batch(frame));
  return rq_replace_partitions(frame, &survey->placement, offload, &t);
}

static rq_status take_over(const rq_backend *backend, rq_frame *frame) {
  hexagon *self = (hexagon *)backend;
  const rq_subgraph *subgraph = frame->subgraph;
  if (subgraph->first_node + subgraph->node_count > self->settings.version_count)
    return rq_fail(RQ_INVALID_ARGUMENT, "the Hexagon backend was made for a model with fewer nodes");
  rq_hexagon_survey *survey = rq_alloc(NULL, 1, sizeof *survey);
  if (!survey) return RQ_NO_MEMORY;
  const rq_status status = place_and_offload(&self->settings, frame, survey);
  if (status == RQ_OK && subgraph == rq_subgraph_at(frame->worker->interpreter->graph, 0))
    survey = atomic_exchange(&self->latest, survey);
  rq_hexagon_free_survey(survey);
  return status;
}

rq_status rq_hexagon_create(const rq_hexagon_settings *settings, rq_backend **backend) {
  const size_t bytes = rq_size_product(settings->version_count, sizeof(int32_t));
  hexagon *new = rq_alloc(NULL, 1, rq_size_sum(sizeof *new, bytes));
  if (!new) {
    if (settings->driver) settings->driver->close(settings->driver);
    return RQ_NO_MEMORY;
  }
  new->base.take_over = take_over;
  new->settings = *settings;
  new->settings.partitions.max_partitions =
      rq_min_size(settings->partitions.max_partitions, RQ_HEXAGON_MAX_PARTITIONS);
  new->settings.versions = bytes ? memcpy(new->versions, settings->versions, bytes) : NULL;
  *backend = &new->base;
  return RQ_OK;
}

void rq_hexagon_destroy(rq_backend *backend) {
  if (!backend) return;
  rq_nn_driver *driver = ((hexagon *)backend)->settings.driver;
  if (driver) driver->close(driver);
  rq_hexagon_free_survey(rq_hexagon_take_survey(backend));
  rq_free(backend);
}

rq_hexagon_survey *rq_hexagon_take_survey(rq_backend *backend) {
  return atomic_exchange(&((hexagon *)backend)->latest, NULL);
}

void rq_hexagon_free_survey(rq_hexagon_survey *survey) {
  if (!survey) return;
  for (size_t i = 0; i < RQ_HEXAGON_MAX_PARTITIONS; i++) rq_free_listing(&survey->listings[i]);
  rq_region_free(&survey->placement.memory);
  rq_free(survey);
}
