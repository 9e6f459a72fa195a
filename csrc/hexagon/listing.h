/* A Hexagon NN graph as plain data, which can be shown or handed to any driver. */
#ifndef RQ_HEXAGON_LISTING_H
#define RQ_HEXAGON_LISTING_H

#include "hexagon/driver.h"
#include "requant/requant.h"

typedef struct {
  rq_nn_const_def def;
  rq_dtype dtype;
  size_t same_hash; /* the position of an earlier constant, counted from 1; or 0 */
} rq_listed_const;

/* Start from {.memory.budget = budget}. All that it points to is its own. */
typedef struct {
  rq_region memory;
  rq_buffer consts; /* of rq_listed_const */
  rq_buffer nodes;  /* of rq_nn_node_def, in execution order */
  size_t const_count, node_count;
  rq_indices inputs, outputs; /* the model's tensors that the INPUT and OUTPUT nodes stand for */
} rq_listing;

void rq_free_listing(rq_listing *listing);

/* Makes a prepared graph of `driver`. Even after a failure, `graph` is to be torn down. */
rq_status rq_load_listing(const rq_listing *listing, rq_nn_driver *driver, const rq_nn_settings *settings,
                          const rq_nn_call *call, void **graph);

#endif
