// The header of a field of your own. Define `field`, and nearfield runs it on the GPU.
//
// To hand in PTX, include this file and compile with `nvcc -ptx`.
#ifndef NEARFIELD_CUH
#define NEARFIELD_CUH

namespace nearfield {

// One of the arrays that were given with the field, in their order.
struct Array {
    const void* data;
    unsigned long long bytes;

    template <typename T>
    __device__ const T* as() const { return static_cast<const T*>(data); }

    template <typename T>
    __device__ unsigned long long count() const { return bytes / sizeof(T); }
};

}  // namespace nearfield

// The value at a point. NaN means none.
__device__ double field(double3 point, const nearfield::Array* arrays);

extern "C" __global__ void nearfield_values(const double3* points, double* values, unsigned count,
                                            const nearfield::Array* arrays) {
    unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < count) values[row] = field(points[row], arrays);
}

// Optional, and placed after `double2 function(double3 min, double3 max, const nearfield::Array*)`,
// which returns the lowest and the highest value within a box, or NaN if it cannot tell.
#define NEARFIELD_BOUND(function)                                                                  \
    extern "C" __global__ void nearfield_bounds(const double3* boxes, double2* ranges, unsigned count, \
                                                const nearfield::Array* arrays) {                  \
        unsigned row = blockIdx.x * blockDim.x + threadIdx.x;                                      \
        if (row < count) ranges[row] = function(boxes[2 * row], boxes[2 * row + 1], arrays);       \
    }

#endif
