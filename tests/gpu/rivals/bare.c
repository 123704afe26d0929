/* The floor: the NVML calls that gpulse makes for six metrics, with no accumulating, no encoding and no output.
 *
 *   bare idle    initialise NVML, and sleep
 *   bare drain   each second: drain power, poll memory, temperature and clock; each 10 s: drain both utilisations
 *   bare poll    each millisecond: poll all six; each second: drain power
 */
#include <nvml.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define CAPACITY 256

static nvmlDevice_t gpu;
static nvmlEventSet_t events;

static void drain(nvmlSamplingType_t type) {
    static nvmlSample_t samples[CAPACITY];
    nvmlValueType_t value_type;
    nvmlDeviceGetSamples(gpu, type, 0, &value_type, &(unsigned){CAPACITY}, samples);
}

static void poll_cheap(void) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlTemperature_t temperature = {.version = nvmlTemperature_v1};
    unsigned clock;
    nvmlDeviceGetMemoryInfo_v2(gpu, &memory);
    nvmlDeviceGetTemperatureV(gpu, &temperature);
    nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM, &clock);
}

static void poll_load(void) {
    nvmlUtilization_t utilisation;
    nvmlFieldValue_t power = {.fieldId = NVML_FI_DEV_POWER_INSTANT};
    nvmlDeviceGetUtilizationRates(gpu, &utilisation);
    nvmlDeviceGetFieldValues(gpu, 1, &power);
}

int main(int argc, char **argv) {
    if (argc != 2 || nvmlInit_v2() || nvmlDeviceGetHandleByIndex_v2(0, &gpu)) {
        fputs("usage: bare idle|drain|poll, on a machine with an NVIDIA GPU\n", stderr);
        return 1;
    }
    if (!strcmp(argv[1], "idle")) return pause();
    nvmlEventSetCreate(&events);
    nvmlDeviceRegisterEvents(gpu, nvmlEventTypeXidCriticalError, events);

    const int is_polling = !strcmp(argv[1], "poll");
    const long step_ms = is_polling ? 1 : 1000;
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    for (long ms = 0;; ms += step_ms) {
        nvmlEventData_t event;
        poll_cheap();
        if (is_polling) poll_load();
        if (ms % 100 == 0) nvmlEventSetWait_v2(events, &event, 0);
        if (ms % 1000 == 0) drain(NVML_TOTAL_POWER_SAMPLES);
        if (ms % 10000 == 0 && !is_polling) {
            drain(NVML_GPU_UTILIZATION_SAMPLES);
            drain(NVML_MEMORY_UTILIZATION_SAMPLES);
        }
        next.tv_nsec += step_ms * 1000000;
        next.tv_sec += next.tv_nsec / 1000000000;
        next.tv_nsec %= 1000000000;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
    }
}
