#include "ops/table.h"

const rq_op rq_movement_ops[] = {
    {0},
};
