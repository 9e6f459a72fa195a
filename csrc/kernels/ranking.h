/* Partial sorting, for top-k and non-maximum suppression. Takes the best few of many candidates, in order,
 * by a binary heap in the caller's memory. Ranking n candidates takes O(n), and taking each O(log n). */
#ifndef RQ_KERNELS_RANKING_H
#define RQ_KERNELS_RANKING_H

#include "requant/types.h"

/* The greater key is better, and then the lower index. */
typedef struct {
  int64_t key;
  int32_t index;
} rq_candidate;

typedef struct {
  rq_candidate *candidates;
  size_t count;
} rq_ranking;

/* A key that orders floats as comparison does, with NaN below all. */
int64_t rq_float_key(float value);

/* Call once, after filling in `candidates` and `count`. */
void rq_rank(rq_ranking *ranking);

/* Removes the best of at least one candidate, and returns its index. */
int32_t rq_take_best(rq_ranking *ranking);

#endif
