#include "hexagon/listing.h"

#include "base/status.h"

void rq_free_listing(rq_listing *listing) {
  rq_buffer_free(&listing->consts);
  rq_buffer_free(&listing->nodes);
  rq_region_free(&listing->memory);
}

rq_status rq_load_listing(const rq_listing *listing, rq_nn_driver *driver, const rq_nn_settings *settings,
                          const rq_nn_call *call, void **graph) {
  *graph = NULL;
  RQ_TRY(driver->init(driver, settings, graph));
  const rq_listed_const *consts = listing->consts.data;
  const rq_nn_node_def *nodes = listing->nodes.data;
  for (size_t i = 0; i < listing->const_count; i++) RQ_TRY(driver->append_const(*graph, &consts[i].def));
  for (size_t i = 0; i < listing->node_count; i++) RQ_TRY(driver->append_node(*graph, &nodes[i]));
  return driver->prepare(*graph, call);
}
