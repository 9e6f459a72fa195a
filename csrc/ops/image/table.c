#include "ops/table.h"

const rq_op rq_image_ops[] = {
    {0},
};
