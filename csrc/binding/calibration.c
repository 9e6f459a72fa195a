#include "binding/binding.h"

PyMethodDef rq_py_calibration_methods[] = {{0}};
