// Variables in each of OpenCL's address spaces.
typedef struct { int key; float2 value; } Entry;
constant int weights[3] = {1, 2, 3};

float weigh(Entry entry, int index) { return entry.value.x * weights[index]; }

kernel void sum(global Entry *entries, local float *scratch, int count) {
  local float total;
  private float partial[2] = {0, 0};
  for (int i = 0; i < count; i++) {
    Entry current = entries[i];
    partial[i & 1] += weigh(current, i % 3);
  }
  total = partial[0];
  *scratch = total + partial[1];
}
