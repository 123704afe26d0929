// The hosted library, on the fake NVML.
#include <dirent.h>
#include <gpulse.h>
#include <math.h>
#include <pthread.h>
#include <sys/stat.h>

#include "check.h"

enum { POWER = GPULSE_METRIC_POWER, TEMPERATURE = GPULSE_METRIC_TEMPERATURE, MS = 1000, LONG_ENOUGH = 90000000 };

// Structs that cannot grow, and the first sizes of those that can.
_Static_assert(sizeof(gpulse_field) == 4 && sizeof(gpulse_value) == 32, "the ABI is fixed");
_Static_assert(sizeof(gpulse_options) == 24 + 6 * sizeof(void *), "no padding");
_Static_assert(sizeof(gpulse_engine_config) == 48 + 8 * sizeof(void *), "no padding");

static gpulse_monitor *monitor;
static gpulse_value value;

#define TRY_START(...) gpulse_start(&(gpulse_options){__VA_ARGS__}, sizeof(gpulse_options), &monitor)
#define START(...) EXPECT(GPULSE_OK, TRY_START(__VA_ARGS__))

static void watch_and_wait(uint16_t gpu, gpulse_metric metric, int64_t period_us, uint32_t depth, gpulse_watch_id *id) {
    EXPECT(GPULSE_OK, gpulse_watch(monitor, gpu, metric, period_us, depth, id));
    EXPECT(GPULSE_OK, gpulse_wait(monitor, LONG_ENOUGH));
}

static const char *stop_for_summary(uint32_t format) {
    const char *text;
    EXPECT(GPULSE_OK, gpulse_stop(monitor));
    EXPECT(GPULSE_OK, gpulse_summary(monitor, format, &text));
    return text;
}

static size_t history(gpulse_metric metric, int64_t since_us, gpulse_value *values, size_t capacity) {
    size_t count;
    EXPECT(GPULSE_OK, gpulse_since(monitor, 0, metric, since_us, values, capacity, &count));
    return count;
}

static size_t lines_with(const char *path, const char *text) {
    char line[256];
    size_t count = 0;
    FILE *file = fopen(path, "r");
    CHECK(file);
    while (fgets(line, sizeof line, file)) count += strstr(line, text) != NULL;
    fclose(file);
    return count;
}

static int exists(const char *path) { return stat(path, &(struct stat){0}) == 0; }

static void gpus_and_their_metrics_are_listed(void) {
    gpulse_gpu_info gpu;
    EXPECT(GPULSE_OK, gpulse_start(NULL, 0, &monitor));
    EXPECT(GPULSE_OK, gpulse_gpu(monitor, 1, &gpu, sizeof gpu));
    CHECK(gpu.index == 1 && gpu.parent == 1 && !gpu.is_replay && strstr(gpu.name, "H100"));
    CHECK(strcmp(gpu.uuid, "GPU-00000001-0000-4000-8000-000000000000") == 0);
    EXPECT(GPULSE_NOT_FOUND, gpulse_gpu(monitor, 2, &gpu, sizeof gpu));
    EXPECT(GPULSE_OK, gpulse_supports(monitor, 1, GPULSE_METRIC_FAN));
    EXPECT(GPULSE_UNSUPPORTED, gpulse_supports(monitor, 0, GPULSE_METRIC_FAN));
    EXPECT(GPULSE_UNSUPPORTED, gpulse_watch(monitor, 0, GPULSE_METRIC_FAN, MS, 1, NULL));
    CHECK(strstr(gpulse_last_error(), "GPU 0 has no fan"));
    EXPECT(GPULSE_NOT_FOUND, gpulse_supports(monitor, 2, POWER));

    size_t watched;
    EXPECT(GPULSE_OK, gpulse_watch_all(monitor, GPULSE_METRIC_FAN, 100 * MS, 1, &watched));
    EXPECT(1, watched);
}

static void overlapping_watches_share_the_shortest_period_and_the_greatest_depth(void) {
    gpulse_value values[20];
    gpulse_watch_id fast;
    START(0);
    watch_and_wait(0, POWER, 3600000000, 12, NULL);
    watch_and_wait(0, POWER, 5 * MS, 1, &fast);
    EVENTUALLY(history(POWER, 0, values, COUNT(values)) == 12);
    EXPECT(GPULSE_OK, gpulse_stop(monitor));

    EXPECT(12, history(POWER, 0, values, COUNT(values)));
    for (size_t i = 1; i < 12; i++) CHECK(values[i].time_us > values[i - 1].time_us && values[i].value == 350.0);
    EXPECT(3, history(POWER, values[8].time_us + 1, values, COUNT(values)));
    EXPECT(2, history(POWER, 0, values, 2));
    CHECK(llabs(gpulse_to_unix_us(values[0].time_us) / 1000000 - time(NULL)) < 100);
    EXPECT(GPULSE_WRONG_STATE, gpulse_unwatch(monitor, fast));
}

static void poll_for(int rounds) {
    for (int64_t wait_us; rounds--; sleep_ms(2)) {
        EXPECT(GPULSE_OK, gpulse_poll(monitor, &wait_us));
        CHECK(0 <= wait_us && wait_us <= 1000 * MS);
    }
}

static void what_nobody_watches_is_not_read(void) {
    gpulse_watch_id id;
    START(.mode = GPULSE_MODE_POLL);
    size_t calls = lines_with("calls", "");
    poll_for(3);
    EXPECT(0, lines_with("calls", "") - calls - lines_with("calls", "EventSetWait"));

    EXPECT(GPULSE_OK, gpulse_watch(monitor, 0, TEMPERATURE, MS, 1, &id));
    calls = lines_with("calls", "Temperature");
    poll_for(3);
    EXPECT(GPULSE_OK, gpulse_unwatch(monitor, id));
    poll_for(3);
    EXPECT(3, lines_with("calls", "Temperature") - calls);
    EXPECT(GPULSE_NOT_WATCHED, gpulse_latest(monitor, 0, TEMPERATURE, &value));

    // Nor does a slower watch cause a read, as it comes or goes.
    watch_and_wait(0, TEMPERATURE, 3600000000, 1, NULL);
    watch_and_wait(0, TEMPERATURE, 7200000000, 1, &id);
    EXPECT(GPULSE_OK, gpulse_unwatch(monitor, id));
    poll_for(3);
    EXPECT(4, lines_with("calls", "Temperature") - calls);
}

static void polling_starts_no_thread(void) {
    size_t threads = 0;
    START(.mode = GPULSE_MODE_POLL);
    watch_and_wait(0, POWER, MS, 1, NULL);
    EXPECT(GPULSE_OK, gpulse_latest(monitor, 0, POWER, &value));
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) threads += task->d_name[0] != '.';
    closedir(tasks);
    EXPECT(1, threads);
}

static void a_watch_leaves_the_standing_metrics_alone(void) {
    gpulse_value values[5];
    gpulse_watch_id id;
    START(.metrics = "temperature@5ms");
    watch_and_wait(0, TEMPERATURE, 3600000000, 1, &id);
    EXPECT(GPULSE_OK, gpulse_unwatch(monitor, id));
    watch_and_wait(0, TEMPERATURE, GPULSE_NEVER, 5, NULL);
    EVENTUALLY(history(TEMPERATURE, 0, values, 5) == 5);
}

static void a_watch_with_no_period_gets_the_drivers_power_buffer(void) {
    gpulse_value values[10];
    START(.metrics = "power");
    watch_and_wait(0, POWER, GPULSE_NEVER, 10, NULL);
    EVENTUALLY(history(POWER, 0, values, 10) == 10);
    CHECK(values[9].time_us - values[0].time_us < 500 * MS);
}

struct tally {
    size_t values, batches, good;
    int32_t answer;
};

static int32_t count_batch(void *context, const gpulse_value *values, size_t count) {
    struct tally *tally = context;
    CHECK(count <= GPULSE_BATCH);
    for (size_t i = 0; i < count; i++) {
        gpulse_value again;
        EXPECT(values[i].status, gpulse_latest(monitor, values[i].field.gpu, values[i].field.metric, &again));
        CHECK(values[i].field.metric == tally->values++ && isnan(values[i].value) == !!values[i].status);
        tally->good += values[i].status == GPULSE_OK;
    }
    tally->batches++;
    return tally->answer;
}

static void a_fetch_comes_in_batches_with_a_status_for_each_value(void) {
    gpulse_field fields[40];
    struct tally all = {0}, stopped = {.answer = 1};
    for (gpulse_metric i = 0; i < COUNT(fields); i++) fields[i] = (gpulse_field){0, i};
    START(0);
    watch_and_wait(0, POWER, 3600000000, 1, NULL);
    EXPECT(GPULSE_OK, gpulse_fetch(monitor, fields, COUNT(fields), count_batch, &all));
    CHECK(all.values == 40 && all.batches == 3 && all.good == 1);
    EXPECT(GPULSE_CANCELLED, gpulse_fetch(monitor, fields, COUNT(fields), count_batch, &stopped));
    EXPECT(1, stopped.batches);
}

static void *churn(void *metric) {
    for (uint32_t round = 0; round < 200; round++) {
        gpulse_watch_id id;
        gpulse_value values[4];
        EXPECT(GPULSE_OK, gpulse_watch(monitor, 0, *(gpulse_metric *)metric, MS + round, 1 + round % 7, &id));
        for (size_t count = history(*(gpulse_metric *)metric, 0, values, 4); count--;) {
            CHECK(values[count].value == (*(gpulse_metric *)metric == POWER ? 70.0 : 35.0));
        }
        EXPECT(GPULSE_OK, gpulse_unwatch(monitor, id));
    }
    return NULL;
}

static void threads_share_a_monitor(void) {
    gpulse_metric metrics[] = {POWER, POWER, TEMPERATURE, TEMPERATURE};
    pthread_t threads[COUNT(metrics)];
    START(0);
    watch_and_wait(0, POWER, MS, 2, NULL);
    for (size_t i = 0; i < COUNT(threads); i++) CHECK(pthread_create(&threads[i], NULL, churn, &metrics[i]) == 0);
    for (size_t i = 0; i < COUNT(threads); i++) CHECK(pthread_join(threads[i], NULL) == 0);
}

static void reads_and_the_stop_return_while_the_driver_hangs(void) {
    START(0);
    watch_and_wait(0, POWER, 10 * MS, 1, NULL);
    touch("trouble");
    EXPECT(GPULSE_OK, gpulse_watch(monitor, 0, TEMPERATURE, MS, 1, NULL));
    EXPECT(GPULSE_TIMEOUT, gpulse_wait(monitor, 10 * MS));
    EVENTUALLY(gpulse_latest(monitor, 0, POWER, &value) == GPULSE_HUNG);
    CHECK(isnan(value.value));
    CHECK(strstr(stop_for_summary(GPULSE_FORMAT_JSON), "\"hung\""));
    EXPECT(GPULSE_HUNG, gpulse_latest(monitor, 0, POWER, &value));
}

static void a_driver_that_never_starts_times_out(void) {
    EXPECT(GPULSE_TIMEOUT, TRY_START(.start_timeout_us = 50 * MS));
}

static void a_worker_takes_the_drivers_crash(void) {
    EXPECT(GPULSE_IO, TRY_START(.mode = GPULSE_MODE_PROCESS, .worker = "no-such-program"));
    START(.mode = GPULSE_MODE_PROCESS);
    watch_and_wait(0, POWER, 10 * MS, 1, NULL);
    watch_and_wait(1, POWER, 10 * MS, 1, NULL);
    touch("trouble");
    EVENTUALLY(gpulse_latest(monitor, 1, POWER, &value) == GPULSE_LOST);
    const int64_t crashed_us = gpulse_now_us();
    EVENTUALLY(gpulse_latest(monitor, 0, POWER, &value) == GPULSE_OK && value.time_us > crashed_us);
}

static void without_a_gpu_it_says_why_and_leaves_no_recording(void) {
    keep_driver_loaded();
    EXPECT(GPULSE_NO_SOURCE, TRY_START(.source = "nvml", .recording = "job.gpulse"));
    CHECK(monitor == NULL && strstr(gpulse_last_error(), "hint: ") && !exists("job.gpulse"));
}

static void hold_state(uint32_t state) {
    EXPECT(GPULSE_OK, gpulse_set_state(state));
    const int64_t begun_us = gpulse_now_us();
    gpulse_value values[3];
    EVENTUALLY(history(POWER, begun_us, values, 3) == 3);
}

static void states_reach_the_state_log_and_the_summary(void) {
    gpulse_energy energy;
    START(.interval_us = 2 * MS, .recording = "job.gpulse");
    watch_and_wait(0, POWER, 50 * MS, 3, NULL);
    hold_state(7);
    hold_state(12);
    hold_state(7);
    hold_state(0);
    EXPECT(GPULSE_WRONG_STATE, gpulse_phase_energy(monitor, "7", &energy, sizeof energy));
    CHECK(strstr(stop_for_summary(GPULSE_FORMAT_TEXT), "H100"));
    EXPECT(GPULSE_OK, gpulse_phase_energy(monitor, "7", &energy, sizeof energy));
    CHECK(energy.count == 2 && fabs(energy.energy_j - 70e-6 * energy.time_us) <= energy.error_j);
    EXPECT(GPULSE_NOT_FOUND, gpulse_phase_energy(monitor, "0", &energy, sizeof energy));

    EXPECT(GPULSE_OK, gpulse_export("job.gpulse", "state-log", GPULSE_ALL_GPUS, "states"));
    CHECK(lines_with("states", ", 35, 70000, 0, 0, 7\n") && lines_with("states", ", 12\n"));
    EXPECT(GPULSE_IO, gpulse_export("job.gpulse", "csv", 0, "states"));
    CHECK(exists("states"));
    EXPECT(GPULSE_BAD_VALUE, gpulse_export("job.gpulse", "xml", 0, "other"));
    EXPECT(GPULSE_IO, gpulse_export("missing", "csv", 0, "other"));
    CHECK(!exists("other"));
    gpulse_free(monitor);
    monitor = NULL;
    EXPECT(GPULSE_IO, TRY_START(.recording = "job.gpulse"));
    CHECK(exists("job.gpulse"));

    gpulse_gpu_info gpu;
    START(.source = "replay:job.gpulse");
    CHECK(gpulse_gpu(monitor, 0, &gpu, sizeof gpu) == GPULSE_OK && gpu.is_replay);
}

static void bad_arguments_get_a_status(void) {
    const char *text;
    gpulse_phase_id phase;
    EXPECT(GPULSE_NULL_POINTER, gpulse_start(NULL, 0, NULL));
    EXPECT(GPULSE_BAD_VALUE, gpulse_start(&(gpulse_options){0}, 8, &monitor));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.mode = 9));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.flags = 8));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.interval_us = -1));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.source = "usb"));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.gpus = "5"));
    EXPECT(GPULSE_BAD_VALUE, TRY_START(.metrics = "voltage"));
    CHECK(strstr(gpulse_last_error(), "no metric 'voltage'"));
    EXPECT(GPULSE_NULL_POINTER, gpulse_latest(NULL, 0, POWER, &value));
    EXPECT(GPULSE_NULL_POINTER, gpulse_stop(NULL));
    EXPECT(GPULSE_NULL_POINTER, gpulse_begin(NULL, NULL, &phase));
    EXPECT(GPULSE_BAD_VALUE, gpulse_begin("\xff", NULL, &phase));
    EXPECT(GPULSE_BAD_VALUE, gpulse_begin("step", "left", &phase));
    EXPECT(GPULSE_OK, gpulse_end(12345, 0));

    START(0);
    EXPECT(GPULSE_BAD_VALUE, gpulse_watch(monitor, 0, POWER, 0, 1, NULL));
    EXPECT(GPULSE_BAD_VALUE, gpulse_watch(monitor, 0, POWER, MS, 0, NULL));
    EXPECT(GPULSE_BAD_VALUE, gpulse_watch(monitor, 0, GPULSE_METRIC_PROCESS_MEM_USED, MS, 1, NULL));
    EXPECT(GPULSE_NO_ROOM, gpulse_watch(monitor, 0, POWER, MS, UINT32_MAX, NULL));
    EXPECT(GPULSE_NOT_FOUND, gpulse_unwatch(monitor, 0));
    EXPECT(GPULSE_BAD_VALUE, gpulse_wait(monitor, -1));
    EXPECT(GPULSE_NULL_POINTER, gpulse_latest(monitor, 0, POWER, NULL));
    EXPECT(GPULSE_NULL_POINTER, gpulse_fetch(monitor, NULL, 1, count_batch, NULL));
    EXPECT(GPULSE_NULL_POINTER, gpulse_fetch(monitor, &value.field, 1, NULL, NULL));
    EXPECT(GPULSE_WRONG_STATE, gpulse_poll(monitor, &(int64_t){0}));
    EXPECT(GPULSE_WRONG_STATE, gpulse_summary(monitor, GPULSE_FORMAT_JSON, &text));
    EXPECT(GPULSE_OK, gpulse_stop(monitor));
    EXPECT(GPULSE_WRONG_STATE, gpulse_stop(monitor));
    EXPECT(GPULSE_BAD_VALUE, gpulse_summary(monitor, 9, &text));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(gpus_and_their_metrics_are_listed, "gpus=2; gpu=1 fan=30"),
        TEST(overlapping_watches_share_the_shortest_period_and_the_greatest_depth, "power=350"),
        TEST(what_nobody_watches_is_not_read, "log=calls"),
        TEST(polling_starts_no_thread, ""),
        TEST(a_watch_leaves_the_standing_metrics_alone, ""),
        TEST(a_watch_with_no_period_gets_the_drivers_power_buffer, ""),
        TEST(a_fetch_comes_in_batches_with_a_status_for_each_value, ""),
        TEST(threads_share_a_monitor, ""),
        TEST(reads_and_the_stop_return_while_the_driver_hangs, "if=trouble fault=hang"),
        TEST(a_driver_that_never_starts_times_out, "call=Init fault=hang"),
        TEST(a_worker_takes_the_drivers_crash, "gpus=2; gpu=1 if=trouble fault=crash"),
        TEST(without_a_gpu_it_says_why_and_leaves_no_recording, "call=Init error=9"),
        TEST(states_reach_the_state_log_and_the_summary, ""),
        TEST(bad_arguments_get_a_status, ""),
    };
    const int status = run_test(tests, COUNT(tests), argc, argv);
    gpulse_free(monitor);
    return status;
}
