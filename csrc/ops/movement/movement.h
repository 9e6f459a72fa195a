#ifndef RQ_OPS_MOVEMENT_MOVEMENT_H
#define RQ_OPS_MOVEMENT_MOVEMENT_H

#include "ops/op.h"

/* reshape.c */
rq_status rq_reshape_prepare(rq_node *node), rq_squeeze_prepare(rq_node *node);
rq_status rq_expand_dims_prepare(rq_node *node), rq_bitcast_prepare(rq_node *node);
rq_status rq_densify_prepare(rq_node *node);

/* slice.c */
rq_status rq_slice_prepare(rq_node *node), rq_strided_slice_prepare(rq_node *node);
rq_status rq_update_slice_prepare(rq_node *node), rq_update_slice_run(const rq_node *node);

/* permute.c */
rq_status rq_transpose_prepare(rq_node *node), rq_reverse_prepare(rq_node *node);
rq_status rq_broadcast_to_prepare(rq_node *node), rq_tile_prepare(rq_node *node);

/* blocks.c */
rq_status rq_space_to_depth_prepare(rq_node *node), rq_depth_to_space_prepare(rq_node *node);
rq_status rq_space_to_batch_prepare(rq_node *node), rq_space_to_batch_run(const rq_node *node);
rq_status rq_batch_to_space_prepare(rq_node *node);

/* join.c */
rq_status rq_concatenation_prepare(rq_node *node), rq_concatenation_run(const rq_node *node);
rq_status rq_pack_prepare(rq_node *node), rq_unpack_prepare(rq_node *node);
rq_status rq_split_prepare(rq_node *node), rq_split_v_prepare(rq_node *node);

/* pad.c */
rq_status rq_pad_prepare(rq_node *node), rq_pad_run(const rq_node *node);
rq_status rq_mirror_pad_prepare(rq_node *node);

/* spread.c */
rq_status rq_matrix_diag_prepare(rq_node *node), rq_matrix_diag_run(const rq_node *node);
rq_status rq_matrix_set_diag_prepare(rq_node *node), rq_matrix_set_diag_run(const rq_node *node);
rq_status rq_dilate_prepare(rq_node *node), rq_dilate_run(const rq_node *node);

/* gather.c */
rq_status rq_gather_prepare(rq_node *node), rq_gather_run(const rq_node *node);

/* gather_nd.c */
rq_status rq_gather_nd_prepare(rq_node *node), rq_gather_nd_run(const rq_node *node);
/* Of all that `indices`, which has at least one axis, picks from `whole`. */
rq_status rq_shape_of_slices(const rq_node *node, const rq_tensor *whole, const rq_tensor *indices,
                             rq_shape *shape);

/* embedding_lookup.c */
rq_status rq_embedding_lookup_prepare(rq_node *node), rq_embedding_lookup_run(const rq_node *node);

/* reverse_sequence.c */
rq_status rq_reverse_sequence_prepare(rq_node *node), rq_reverse_sequence_run(const rq_node *node);

/* scatter.c */
rq_status rq_scatter_nd_prepare(rq_node *node), rq_scatter_nd_run(const rq_node *node);
rq_status rq_sparse_to_dense_prepare(rq_node *node), rq_sparse_to_dense_run(const rq_node *node);
rq_status rq_one_hot_prepare(rq_node *node), rq_one_hot_run(const rq_node *node);
rq_status rq_where_prepare(rq_node *node), rq_where_run(const rq_node *node);

/* generate.c */
rq_status rq_shape_prepare(rq_node *node), rq_rank_prepare(rq_node *node);
rq_status rq_broadcast_args_prepare(rq_node *node), rq_integers_run(const rq_node *node);
rq_status rq_fill_prepare(rq_node *node), rq_zeros_like_prepare(rq_node *node),
    rq_fill_run(const rq_node *node);
rq_status rq_range_prepare(rq_node *node), rq_range_run(const rq_node *node);

/* Whether a prepared node would still do its work if it were prepared again with one axis_order in its main
 * inputs and its outputs. A TRANSPOSE takes any two. */
bool rq_can_move_in_any_order(const rq_node *node);

/* Whether a prepared TRANSPOSE leaves every byte where it is. */
bool rq_transpose_keeps_bytes(const rq_node *node);

/* Whether a PAD follows the rule `pads_through_floats` of its target. */
bool rq_pad_changes_codes(const rq_node *node);

#endif
