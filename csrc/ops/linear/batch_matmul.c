/* BATCH_MATMUL: matrix products over broadcast leading axes. The right side plays the part of the weights.
 *
 * Consecutive left matrices that meet the same right one are stacked into one product. With enough products,
 * each thread takes whole ones, so that packing a right side that changes is parallel too. */
#include "kernels/copy.h"
#include "ops/expect.h"
#include "ops/linear/linear.h"
#include "ops/options.h"

enum { LEFT, RIGHT };
enum { GRAIN = 1 << 17 }; /* multiplications */

typedef struct {
  rq_shape batches, left_batches, right_batches; /* the leading axes that are not stacked */
  size_t products, stacked, rows, depth;
  bool transpose_left;
  rq_copy transposition;
  size_t left_bytes, output_bytes, scratch_bytes; /* of one product */
  rq_layer layer;
} matmul_plan;

static rq_shape leading_axes(const rq_tensor *tensor) {
  rq_shape shape = tensor->shape;
  shape.rank -= 2;
  return shape;
}

static void stack_left_matrices(matmul_plan *plan) {
  plan->stacked = 1;
  while (plan->batches.rank && rq_extent_from_end(&plan->right_batches, 0) == 1) {
    plan->stacked *= (size_t)plan->batches.dims[--plan->batches.rank];
    if (plan->left_batches.rank) plan->left_batches.rank--;
    if (plan->right_batches.rank) plan->right_batches.rank--;
  }
  plan->products = rq_shape_count(&plan->batches);
}

static void plan_transposition(matmul_plan *plan, rq_dtype dtype) {
  const ptrdiff_t rows = (ptrdiff_t)plan->rows, depth = (ptrdiff_t)plan->depth;
  rq_copy *copy = &plan->transposition;
  *copy = (rq_copy){.element = rq_dtype_size(dtype)};
  rq_copy_add_axis(copy, plan->stacked, rows * depth, rows * depth);
  rq_copy_add_axis(copy, plan->rows, 1, depth);
  rq_copy_add_axis(copy, plan->depth, rows, 1);
  rq_copy_finish(copy);
}

static rq_status plan_products(rq_node *node, rq_layer_spec *spec, matmul_plan *plan) {
  const size_t threads = rq_pool_threads(node->host->pool);
  stack_left_matrices(plan);
  if (plan->transpose_left) plan_transposition(plan, spec->conv.input_type);
  spec->conv.batch = plan->stacked * plan->rows;
  spec->matrices = rq_shape_count(&plan->right_batches);
  spec->serial = plan->products >= threads;
  RQ_TRY(rq_plan_layer(node, spec, &plan->layer));
  plan->left_bytes = spec->conv.batch * plan->depth * rq_dtype_size(spec->conv.input_type);
  plan->output_bytes = rq_bytes(rq_output(node, 0)) / plan->products;
  plan->scratch_bytes =
      rq_size_sum(plan->layer.scratch_bytes, plan->transpose_left ? rq_size_aligned(plan->left_bytes) : 0);
  rq_need_scratch(node, rq_size_product(plan->scratch_bytes, spec->serial ? threads : 1));
  node->kernel = plan->layer.plan.kernel;
  return RQ_OK;
}

rq_status rq_batch_matmul_prepare(rq_node *node) {
  const rq_tensor *left = rq_input(node, LEFT), *right = rq_input(node, RIGHT);
  RQ_TRY(rq_expect_rank(node, left, 2, RQ_MAX_RANK));
  RQ_TRY(rq_expect_rank(node, right, 2, RQ_MAX_RANK));
  const bool adj_x = rq_option_flag(node, "adj_x"), adj_y = rq_option_flag(node, "adj_y");
  const int32_t rows = rq_extent_from_end(&left->shape, !adj_x),
                depth = rq_extent_from_end(&left->shape, adj_x);
  const int32_t cols = rq_extent_from_end(&right->shape, adj_y);
  if (rq_extent_from_end(&right->shape, !adj_y) != depth)
    return rq_invalid(node, right, "the axis summed over has size %d here, but %d in the left side",
                      rq_extent_from_end(&right->shape, !adj_y), depth);

  matmul_plan *plan = node->plan = rq_plan_memory(node, 1, sizeof *plan);
  if (!plan) return RQ_NO_MEMORY;
  *plan = (matmul_plan){.left_batches = leading_axes(left),
                        .right_batches = leading_axes(right),
                        .rows = (size_t)rows,
                        .depth = (size_t)depth,
                        .transpose_left = adj_x};
  RQ_TRY(rq_broadcast_shapes(node, &plan->left_batches, &plan->right_batches, &plan->batches));
  rq_shape shape = plan->batches;
  RQ_TRY(rq_append_axis(node, &shape, rows));
  RQ_TRY(rq_append_axis(node, &shape, cols));
  RQ_TRY(rq_define_output(node, 0, &shape));

  const rq_operands operands = {RQ_LINEAR_MATMUL, left, right, .channel_axis = right->shape.rank - 1 - adj_y};
  rq_layer_spec spec = {.conv = rq_matrix_product(plan->rows, plan->depth, (size_t)cols)};
  spec.conv.weights_by_row = !adj_y;
  RQ_TRY(rq_choose_arithmetic(node, &operands, &spec));
  return depth && rq_output(node, 0)->count ? plan_products(node, &spec, plan) : RQ_OK;
}

/* The position in `operand` that is broadcast to `position` in `batches`. */
static size_t broadcast_source(const rq_shape *batches, size_t position, const rq_shape *operand) {
  size_t source = 0, stride = 1;
  for (int back = 0; back < operand->rank; back++) {
    const size_t extent = (size_t)rq_extent_from_end(batches, back);
    const size_t own = (size_t)rq_extent_from_end(operand, back);
    if (own > 1) source += position % extent * stride;
    position /= extent;
    stride *= own;
  }
  return source;
}

void rq_run_one_product(const rq_node *node, size_t product, const void *left, void *output, void *scratch) {
  const matmul_plan *plan = node->plan;
  rq_pool *pool = plan->layer.spec.serial ? NULL : node->host->pool;
  if (!left)
    left = (const char *)rq_input(node, LEFT)->data +
           broadcast_source(&plan->batches, product, &plan->left_batches) * plan->left_bytes;
  if (plan->transpose_left) {
    char *transposed = (char *)scratch + plan->layer.scratch_bytes;
    rq_copy_strided(&plan->transposition, left, transposed, pool);
    left = transposed;
  }
  rq_run_layer(&plan->layer, broadcast_source(&plan->batches, product, &plan->right_batches), left, output,
               scratch, pool);
}

static void multiply(const void *context, size_t begin, size_t end, size_t thread) {
  const rq_node *node = context;
  const matmul_plan *plan = node->plan;
  for (size_t product = begin; product < end; product++)
    rq_run_one_product(node, product, NULL, (char *)rq_output(node, 0)->data + product * plan->output_bytes,
                       (char *)rq_scratch(node) + thread * plan->scratch_bytes);
}

size_t rq_serial_products(const rq_node *node) {
  const matmul_plan *plan = node->plan;
  return node->op->run == rq_batch_matmul_run && plan->layer.spec.serial ? plan->products : 0;
}

size_t rq_product_scratch_bytes(const rq_node *node) {
  return ((const matmul_plan *)node->plan)->scratch_bytes;
}

bool rq_repeats_left_side(const rq_node *node) {
  const matmul_plan *plan = node->plan;
  return rq_shape_count(&plan->left_batches) != plan->products;
}

/* A sum of no terms is a real 0. */
static void write_zeros(const rq_tensor *output) {
  const int32_t zero = rq_dtype_in(output->dtype, RQ_CODES) ? output->zero_point : 0;
  for (size_t i = 0; i < output->count; i++) rq_store_int(output->dtype, output->data, i, zero);
}

rq_status rq_batch_matmul_run(const rq_node *node) {
  const matmul_plan *plan = node->plan;
  const rq_conv *conv = &plan->layer.spec.conv;
  if (!plan->depth)
    write_zeros(rq_output(node, 0));
  else if (plan->layer.spec.serial)
    rq_parallel_for(node->host->pool, plan->products,
                    rq_divide_up(GRAIN, conv->batch * rq_conv_weight_count(conv)), multiply, node);
  else
    multiply(node, 0, plan->products, 0);
  return RQ_OK;
}
