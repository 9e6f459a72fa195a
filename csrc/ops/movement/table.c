/* The registry of the data-movement operators. See rq_op in ops/op.h for the columns. */
#include "ops/table.h"

#include "ops/movement/movement.h"
#include "ops/movement/moves.h"

enum {
  ANY = RQ_ANY_VALUES,
  ALL = RQ_ANY_DATA, /* complex numbers too */
  NUMBERS = RQ_F32 | RQ_CODES | RQ_INDICES,
  VIEW = RQ_OP_VIEW,
  ANY_ORDER = RQ_OP_ANY_ORDER,
  SHAPE_ONLY = RQ_OP_SHAPE_ONLY
};

/* clang-format off */
const rq_op rq_movement_ops[] = {
  /* name                  inputs      outputs  types */
  {"BATCH_TO_SPACE_ND",    3, 3,       1,       ANY, rq_batch_to_space_prepare,   rq_moves_run},
  {"BITCAST",              1, 1,       1,       ANY, rq_bitcast_prepare,          rq_copy_run, .flags = VIEW},
  {"BROADCAST_ARGS",       2, 2,       1,       RQ_INDICES, rq_broadcast_args_prepare, rq_integers_run},
  {"BROADCAST_TO",         2, 2,       1,       ALL, rq_broadcast_to_prepare,     rq_moves_run},
  {"CONCATENATION",        1, RQ_MANY, 1,       ALL, rq_concatenation_prepare,    rq_concatenation_run, .flags = ANY_ORDER},
  {"DENSIFY",              1, 1,       1,       ANY, rq_densify_prepare,          rq_copy_run, .flags = VIEW},
  {"DEPTH_TO_SPACE",       1, 1,       1,       ANY, rq_depth_to_space_prepare,   rq_moves_run},
  {"DILATE",               3, 3,       1,       ANY, rq_dilate_prepare,           rq_dilate_run},
  {"DYNAMIC_UPDATE_SLICE", 3, 3,       1,       ANY, rq_update_slice_prepare,     rq_update_slice_run},
  {"EMBEDDING_LOOKUP",     2, 2,       1,       ANY | RQ_I2, rq_embedding_lookup_prepare, rq_embedding_lookup_run, .typed_input = 1},
  {"EXPAND_DIMS",          2, 2,       1,       ALL, rq_expand_dims_prepare,      rq_copy_run, .flags = VIEW},
  {"FILL",                 2, 2,       1,       ANY, rq_fill_prepare,             rq_fill_run, .typed_input = 1},
  {"GATHER",               2, 2,       1,       ALL, rq_gather_prepare,           rq_gather_run},
  {"GATHER_ND",            2, 2,       1,       ANY, rq_gather_nd_prepare,        rq_gather_nd_run},
  {"MATRIX_DIAG",          1, 1,       1,       NUMBERS, rq_matrix_diag_prepare,  rq_matrix_diag_run},
  {"MATRIX_SET_DIAG",      2, 2,       1,       NUMBERS, rq_matrix_set_diag_prepare, rq_matrix_set_diag_run},
  {"MIRROR_PAD",           2, 2,       1,       ANY, rq_mirror_pad_prepare,       rq_moves_run, .flags = ANY_ORDER},
  {"ONE_HOT",              4, 4,       1,       ANY, rq_one_hot_prepare,          rq_one_hot_run, .typed_input = 2},
  {"PACK",                 1, RQ_MANY, 1,       ALL, rq_pack_prepare,             rq_moves_run},
  {"PAD",                  2, 3,       1,       ANY, rq_pad_prepare,              rq_pad_run, .flags = ANY_ORDER},
  {"PADV2",                2, 3,       1,       ANY, rq_pad_prepare,              rq_pad_run, .flags = ANY_ORDER},
  {"RANGE",                3, 3,       1,       RQ_F32 | RQ_INDICES, rq_range_prepare, rq_range_run},
  {"RANK",                 1, 1,       1,       ALL, rq_rank_prepare,             rq_integers_run, .flags = SHAPE_ONLY},
  {"RESHAPE",              1, 2,       1,       ALL, rq_reshape_prepare,          rq_copy_run, .flags = VIEW},
  {"REVERSE_SEQUENCE",     2, 2,       1,       ANY, rq_reverse_sequence_prepare, rq_reverse_sequence_run},
  {"REVERSE_V2",           2, 2,       1,       ALL, rq_reverse_prepare,          rq_moves_run, .flags = ANY_ORDER},
  {"SCATTER_ND",           3, 3,       1,       NUMBERS | RQ_B8, rq_scatter_nd_prepare, rq_scatter_nd_run, .typed_input = 1},
  {"SHAPE",                1, 1,       1,       ALL, rq_shape_prepare,            rq_integers_run, .flags = SHAPE_ONLY},
  {"SLICE",                3, 3,       1,       ALL, rq_slice_prepare,            rq_moves_run, .flags = ANY_ORDER},
  {"SPACE_TO_BATCH_ND",    3, 3,       1,       ANY, rq_space_to_batch_prepare,   rq_space_to_batch_run},
  {"SPACE_TO_DEPTH",       1, 1,       1,       ANY, rq_space_to_depth_prepare,   rq_moves_run},
  {"SPARSE_TO_DENSE",      4, 4,       1,       ANY, rq_sparse_to_dense_prepare,  rq_sparse_to_dense_run, .typed_input = 2},
  {"SPLIT",                2, 2,       RQ_MANY, ALL, rq_split_prepare,            rq_moves_run, .typed_input = 1, .flags = ANY_ORDER},
  {"SPLIT_V",              3, 3,       RQ_MANY, ALL, rq_split_v_prepare,          rq_moves_run, .flags = ANY_ORDER},
  {"SQUEEZE",              1, 1,       1,       ALL, rq_squeeze_prepare,          rq_copy_run, .flags = VIEW},
  {"STRIDED_SLICE",        4, 4,       1,       ALL, rq_strided_slice_prepare,    rq_moves_run, .flags = ANY_ORDER},
  {"TILE",                 2, 2,       1,       ALL, rq_tile_prepare,             rq_moves_run},
  {"TRANSPOSE",            2, 2,       1,       ALL, rq_transpose_prepare,        rq_moves_run},
  {"UNPACK",               1, 1,       RQ_MANY, ALL, rq_unpack_prepare,           rq_moves_run},
  {"WHERE",                1, 1,       1,       NUMBERS | RQ_U32 | RQ_B8, rq_where_prepare, rq_where_run},
  {"ZEROS_LIKE",           1, 1,       1,       ANY, rq_zeros_like_prepare,       rq_fill_run, .flags = SHAPE_ONLY},
  {0},
};
/* clang-format on */
