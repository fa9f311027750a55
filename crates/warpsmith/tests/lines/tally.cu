// The source that tally.ll cites.
__device__ int bucket(int value) {
  return value & 7;
}

__global__ void tally(int *data, int **spare) {
  int counts[8] = {};
  counts[bucket(data[0])] += 5;
  data[1] = counts[bucket(data[2])];
  **spare = 1;
}
