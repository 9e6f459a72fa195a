/* Stands in for a board's firmware. It is built from a saved model, its golden vectors and the guide's
 * printing functions, and takes the tensors of sample 0 from a recorded trace. Usage: board values|checksums
 * TRACE Exits with the number of tensors that fail the check against golden.h, or 100 and up for other
 * faults. */
#include <stdio.h>
#include <string.h>

#include "golden.h"
#include "model.h"
#include "printing.h"

static int8_t tensor[1 << 16];

int main(int argc, char **argv) {
  FILE *trace = argc == 3 ? fopen(argv[2], "rb") : NULL;
  if (!trace || memcmp(model_tflite + 4, "TFL3", 4) != 0) return 100;
  printf("boot: a model of %d bytes\n", (int)model_tflite_len);
  if (fread(tensor, sizeof golden_input_0[0], 1, trace) != 1) return 101;
  if (memcmp(tensor, golden_input_0[0], sizeof golden_input_0[0]) != 0) return 102;

  int failures = 0;
  for (int i = 0; i < GOLDEN_TENSORS; i++) {
    if (fread(tensor, golden_tensors[i].bytes, 1, trace) != 1) return 103;
    (strcmp(argv[1], "values") == 0 ? print_values : print_checksum)(&golden_tensors[i], tensor);
    failures += golden_crc32(tensor, golden_tensors[i].bytes) != golden_checksums[0][i];
  }
  const int agrees = memcmp(tensor, golden_output_0[0], sizeof golden_output_0[0]) == 0;
  printf("output: %s\n", agrees ? "right" : "wrong");
  fclose(trace);
  return failures;
}
