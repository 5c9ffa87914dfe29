// Times CUB's histogram of a file of float64, with the values on the GPU and the counts left there.
// It prints the median in ms. 256 bins are the most that CUB keeps in shared memory, and their range
// is given to it.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/device/device_histogram.cuh>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <vector>

const int BINS = 256, RUNS = 21;

void check(cudaError_t status) {
    if (status == cudaSuccess) return;
    std::fprintf(stderr, "%s\n", cudaGetErrorString(status));
    std::exit(1);
}

int main(int, char** arguments) {
    std::vector<double> values(std::filesystem::file_size(arguments[1]) / sizeof(double));
    size_t bytes = values.size() * sizeof(double), scratch_bytes = 0;
    std::ifstream(arguments[1], std::ios::binary).read((char*)values.data(), bytes);
    auto [low, high] = std::minmax_element(values.begin(), values.end());
    double lower = *low, upper = *high + 1e-6 * (*high - *low), *on_gpu;
    unsigned* counts;
    void* scratch = nullptr;
    check(cudaMalloc(&on_gpu, bytes));
    check(cudaMalloc(&counts, BINS * sizeof(unsigned)));
    check(cudaMemcpy(on_gpu, values.data(), bytes, cudaMemcpyHostToDevice));
    auto count = [&] {
        check(cub::DeviceHistogram::HistogramEven(scratch, scratch_bytes, on_gpu, counts, BINS + 1, lower, upper,
                                                  int(values.size())));
        check(cudaDeviceSynchronize());
    };
    count();
    check(cudaMalloc(&scratch, scratch_bytes));

    std::vector<double> times;
    for (int run = 0; run < RUNS; run++) {
        auto start = std::chrono::steady_clock::now();
        count();
        times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    std::vector<unsigned> found(BINS);
    check(cudaMemcpy(found.data(), counts, BINS * sizeof(unsigned), cudaMemcpyDeviceToHost));
    std::sort(times.begin(), times.end());
    std::printf("%f\n", times[RUNS / 2]);
    return std::accumulate(found.begin(), found.end(), size_t(0)) != values.size();
}
