// Samples its own GPU every 2 ms, marks its kernels as numbered phases, and writes a state-log.
//     nvcc kernels.cu $(pkg-config --cflags --libs gpulse) && ./a.out kernels.gpulse state-log.csv
#include <cuda_runtime.h>

#include <chrono>
#include <cstdio>
#include <gpulse.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>

namespace {

constexpr int BLOCKS = 2048, THREADS = 256;
constexpr size_t FLOATS = size_t{1} << 27;

__global__ void compute(float *data) {
    const size_t place = blockIdx.x * blockDim.x + threadIdx.x;
    float x = data[place];
    for (int step = 0; step < 20000; step++) x = 3.9f * x * (1.0f - x) + 0.01f;
    data[place] = x;
}

__global__ void stream(float *data) {
    for (size_t place = blockIdx.x * blockDim.x + threadIdx.x; place < FLOATS; place += gridDim.x * blockDim.x) {
        data[place] = 0.5f * data[place] + 0.25f;
    }
}

void check(gpulse_status status) {
    if (status != GPULSE_OK) throw std::runtime_error(gpulse_last_error());
}

void check_cuda(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

// CUDA's ordinals need not be the driver's indices, but a UUID is the same to both.
std::string start_of_uuid(int ordinal) {
    cudaDeviceProp device;
    check_cuda(cudaGetDeviceProperties(&device, ordinal));
    const auto *bytes = reinterpret_cast<const unsigned char *>(device.uuid.bytes);
    char text[16];
    std::snprintf(text, sizeof text, "GPU-%02x%02x%02x%02x", bytes[0], bytes[1], bytes[2], bytes[3]);
    return text;
}

// A phase whose name is a number shows as that state in a state-log.
void run_phase(const char *state, void (*kernel)(float *), float *data, int launches) {
    gpulse::Phase phase(state);
    for (int launch = 0; launch < launches; launch++) kernel<<<BLOCKS, THREADS>>>(data);
    phase.add_items(launches);
    check_cuda(cudaGetLastError());
    check_cuda(cudaDeviceSynchronize());  // A mark has the host's time, so wait for the kernels.
}

}  // namespace

int main(int argc, char **argv) try {
    if (argc != 3) throw std::runtime_error("give a name for the recording, and one for the state-log");
    float *data = nullptr;
    check_cuda(cudaMalloc(&data, FLOATS * sizeof *data));
    check_cuda(cudaMemset(data, 0, FLOATS * sizeof *data));

    const std::string gpu = start_of_uuid(0);
    gpulse_options options{};
    options.gpus = gpu.c_str();
    options.metrics = "temperature,power,gpu_util,mem_util";
    options.interval_us = 2000;
    options.recording = argv[1];
    gpulse_monitor *started = nullptr;
    check(gpulse_start(&options, sizeof options, &started));
    std::unique_ptr<gpulse_monitor, decltype(&gpulse_free)> monitor(started, gpulse_free);

    for (int round = 0; round < 5; round++) {
        run_phase("1", compute, data, 300);
        run_phase("2", stream, data, 600);
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }

    const char *report = nullptr;
    check(gpulse_stop(monitor.get()));
    check(gpulse_export(argv[1], "state-log", GPULSE_ALL_GPUS, argv[2]));
    check(gpulse_summary(monitor.get(), GPULSE_FORMAT_TEXT, &report));
    std::cout << report;
    check_cuda(cudaFree(data));
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
