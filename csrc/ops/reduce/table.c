#include "ops/table.h"

const rq_op rq_reduce_ops[] = {
    {0},
};
