// Variables of many kinds, for CUDA and HIP with no headers.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

namespace geometry {
enum class Kind : int { Below = -1, Above = 7 };
struct Base { int id; };
struct Point : Base {
  float x, y;
  unsigned flag : 3;
  Kind kind;
  Point *next;
  union { int whole; float real; } payload;
  __device__ float norm() const { return x * x + y * y; }
};
} // namespace geometry

typedef float float4 __attribute__((ext_vector_type(4)));
__device__ int counter = 3;
__constant__ float table[4][2];

static __device__ __attribute__((always_inline)) inline int twice(int given) {
  int doubled = given * 2;
  return doubled;
}

__device__ float measure(geometry::Point copy, float (*callback)(float), const float &bias) { return copy.norm() + bias; }

extern "C" __global__ void kernel(float *out, int count) {
  __shared__ float tile[32];
  geometry::Point point = {};
  float4 lanes = 1;
  bool is_odd = count & 1;
  for (int i = 0; i < count; i++) {
    float term = twice(i) + table[1][1];
    tile[i] = term;
    out[i] = measure(point, 0, term) + tile[0] + counter + lanes.x + is_odd;
  }
}
