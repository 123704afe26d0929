// An agent with an event loop of its own, and no thread of gpulse's. It prints what every GPU supports of three metrics.
#define _POSIX_C_SOURCE 200809L
#include <gpulse.h>
#include <poll.h>
#include <stdio.h>

enum { MAX_FIELDS = 256, PERIOD_US = 100000, ROUNDS = 3 };

static int32_t print_values(void *context, const gpulse_value *values, size_t count) {
    for (const gpulse_value *v = values; v < values + count; v++) {
        gpulse_metric_info info;
        if (gpulse_metric_describe(v->field.metric, &info, sizeof info)) return 1;
        if (v->status) fprintf(context, "gpu %u %s: %s\n", v->field.gpu, info.name, gpulse_status_text(v->status));
        else fprintf(context, "gpu %u %s: %g %s\n", v->field.gpu, info.name, v->value, info.unit);
    }
    return 0;
}

static size_t watch_supported(gpulse_monitor *monitor, gpulse_field *fields) {
    const gpulse_metric wanted[] = {GPULSE_METRIC_GPU_UTIL, GPULSE_METRIC_TEMPERATURE, GPULSE_METRIC_FAN};
    size_t count = 0;
    gpulse_gpu_info gpu;
    for (size_t place = 0; gpulse_gpu(monitor, place, &gpu, sizeof gpu) == GPULSE_OK; place++) {
        for (size_t i = 0; i < sizeof wanted / sizeof *wanted && count < MAX_FIELDS; i++) {
            if (gpulse_supports(monitor, gpu.index, wanted[i]) == GPULSE_OK &&
                gpulse_watch(monitor, gpu.index, wanted[i], PERIOD_US, 1, NULL) == GPULSE_OK) {
                fields[count++] = (gpulse_field){gpu.index, wanted[i]};
            }
        }
    }
    return count;
}

int main(void) {
    const gpulse_options options = {.mode = GPULSE_MODE_POLL, .flags = GPULSE_NO_SUMMARY};
    gpulse_monitor *monitor = NULL;
    gpulse_field fields[MAX_FIELDS];
    gpulse_status status = gpulse_start(&options, sizeof options, &monitor);
    size_t count = status ? 0 : watch_supported(monitor, fields);

    for (int round = 0; round < ROUNDS && !status; round++) {
        int64_t wait_us = 0;
        status = gpulse_poll(monitor, &wait_us);
        if (!status) status = gpulse_fetch(monitor, fields, count, print_values, stdout);
        poll(NULL, 0, (int)((wait_us + 999) / 1000));  // The agent's own descriptors go here.
    }
    if (status) fprintf(stderr, "error: %s\n", gpulse_last_error());
    gpulse_free(monitor);
    return status != GPULSE_OK;
}
