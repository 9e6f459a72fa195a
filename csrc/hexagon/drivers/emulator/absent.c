/* Takes the emulator driver's place on systems that have no qemu-hexagon. */
#include "base/status.h"
#include "hexagon/driver.h"

rq_status rq_nn_open_emulator(const char *qemu, const char *program, double timeout, rq_nn_driver **driver) {
  (void)qemu, (void)program, (void)timeout;
  *driver = NULL;
  return rq_fail(RQ_DEVICE_FAILED,
                 "the Hexagon emulator runs only on Linux; the host driver gives the same results");
}
