/* What each NVML call of gpulse's default recording costs in CPU time, when it is made after a second's sleep.
 *
 * Prints a line for each group of calls, with tabs between its name, its mean milliseconds and its period in seconds.
 */
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CAPACITY 256
#define ROUNDS 30
#define LONE_PROCESS_PERIOD_S 10
#define CALL(call) check(call, #call)

static nvmlDevice_t gpu;

static void check(nvmlReturn_t result, const char *call) {
    if (result == NVML_SUCCESS) return;
    fprintf(stderr, "error: %s: %s\n", call, nvmlErrorString(result));
    exit(1);
}

static double now_s(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void wake_and_poll(void) {
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    nvmlTemperature_t temperature = {.version = nvmlTemperature_v1};
    nvmlFieldValue_t memory_temperature = {.fieldId = NVML_FI_DEV_MEMORY_TEMP};
    nvmlPstates_t state;
    unsigned long long reasons;
    unsigned value, period_us;
    sleep(1);
    CALL(nvmlDeviceGetMemoryInfo_v2(gpu, &memory));
    CALL(nvmlDeviceGetTemperatureV(gpu, &temperature));
    CALL(nvmlDeviceGetFieldValues(gpu, 1, &memory_temperature));
    CALL(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_SM, &value));
    CALL(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_MEM, &value));
    CALL(nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_GRAPHICS, &value));
    CALL(nvmlDeviceGetPerformanceState(gpu, &state));
    CALL(nvmlDeviceGetEncoderUtilization(gpu, &value, &period_us));
    CALL(nvmlDeviceGetDecoderUtilization(gpu, &value, &period_us));
    CALL(nvmlDeviceGetCurrentClocksEventReasons(gpu, &reasons));
}

static void drain(nvmlSamplingType_t type) {
    static nvmlSample_t samples[CAPACITY];
    nvmlValueType_t value_type;
    CALL(nvmlDeviceGetSamples(gpu, type, 0, &value_type, &(unsigned){CAPACITY}, samples));
}

static void drain_power(void) { drain(NVML_TOTAL_POWER_SAMPLES); }

static void drain_utilisation(void) {
    drain(NVML_GPU_UTILIZATION_SAMPLES);
    drain(NVML_MEMORY_UTILIZATION_SAMPLES);
}

static void list_processes(void) {
    static nvmlProcessInfo_t processes[CAPACITY];
    CALL(nvmlDeviceGetComputeRunningProcesses_v3(gpu, &(unsigned){CAPACITY}, processes));
    CALL(nvmlDeviceGetGraphicsRunningProcesses_v3(gpu, &(unsigned){CAPACITY}, processes));
    CALL(nvmlDeviceGetMPSComputeRunningProcesses_v3(gpu, &(unsigned){CAPACITY}, processes));
}

static void read_process_utilisation(void) {
    static nvmlProcessUtilizationSample_t samples[CAPACITY];
    const unsigned long long since_us = (now_s(CLOCK_REALTIME) - LONE_PROCESS_PERIOD_S) * 1e6;
    CALL(nvmlDeviceGetProcessUtilization(gpu, samples, &(unsigned){CAPACITY}, since_us));
}

static void read_limit_and_errors(void) {
    unsigned long long count;
    CALL(nvmlDeviceGetEnforcedPowerLimit(gpu, &(unsigned){0}));
    CALL(nvmlDeviceGetTotalEccErrors(gpu, NVML_MEMORY_ERROR_TYPE_CORRECTED, NVML_VOLATILE_ECC, &count));
    CALL(nvmlDeviceGetTotalEccErrors(gpu, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC, &count));
}

static void read_energy(void) { CALL(nvmlDeviceGetTotalEnergyConsumption(gpu, &(unsigned long long){0})); }

static struct group {
    const char *name;
    void (*call)(void);
    int period_s;
    double cpu_s;
} groups[] = {
    {"Waking, and polling the metrics of each second", wake_and_poll, 1, 0},
    {"Draining power", drain_power, 1, 0},
    {"The three lists of processes", list_processes, 1, 0},
    {"Draining the two utilisation buffers", drain_utilisation, 10, 0},
    {"A lone process's utilisation", read_process_utilisation, LONE_PROCESS_PERIOD_S, 0},
    {"The power limit and the ECC counts", read_limit_and_errors, 10, 0},
    {"The energy counter", read_energy, 60, 0},
};

int main(void) {
    const struct group *end = groups + sizeof groups / sizeof *groups;
    CALL(nvmlInit_v2());
    CALL(nvmlDeviceGetHandleByIndex_v2(0, &gpu));
    /* A call's first use pays for setting it up. */
    for (struct group *group = groups; group < end; group++) group->call();
    for (int round = 0; round < ROUNDS; round++) {
        for (struct group *group = groups; group < end; group++) {
            const double start_s = now_s(CLOCK_THREAD_CPUTIME_ID);
            group->call();
            group->cpu_s += now_s(CLOCK_THREAD_CPUTIME_ID) - start_s;
        }
    }
    for (const struct group *group = groups; group < end; group++)
        printf("%s\t%f\t%d\n", group->name, 1000 * group->cpu_s / ROUNDS, group->period_s);
}
