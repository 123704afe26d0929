// The engine, on a scripted clock. It is built against each of the two libraries.
#include <gpulse.h>
#include <math.h>

#include "check.h"

enum { POWER = GPULSE_METRIC_POWER, ENERGY = GPULSE_METRIC_ENERGY, FAN = GPULSE_METRIC_FAN, SECOND = 1000000 };

static gpulse_engine *engine;
static void *memory;
static int64_t now_us;
static size_t reads, bytes_written;

static int64_t tell_time(void *context) {
    CHECK(context == &now_us);
    return now_us;
}

static gpulse_status read_field(void *context, uint16_t gpu, gpulse_metric metric, int64_t *raw) {
    CHECK(context == &now_us);
    EXPECT(GPULSE_WRONG_STATE, gpulse_engine_finish(engine));
    reads++;
    *raw = 100000 * (gpu + 1);
    return metric == FAN ? GPULSE_NO_PERMISSION : GPULSE_OK;
}

static void count_bytes(void *context, const uint8_t *bytes, size_t count) {
    CHECK(context == &now_us && bytes);
    bytes_written += count;
}

static const char *const PHASES[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
static const char *const NAMES[] = {"NVIDIA H100", "NVIDIA A100"};
static const gpulse_engine_config USUAL = {
    .clock = tell_time, .read = read_field, .write = count_bytes, .context = &now_us,
    .gpu_names = NAMES, .gpus = 2, .fields = 3, .watches = 4, .history = 10, .frame_bytes = 128,
    .phase_names = PHASES, .phases = 8, .phase_sets = 9, .marks = 32,
};

// The memory is exactly as large as is asked for, so that AddressSanitizer sees any step past it.
static gpulse_status init(gpulse_engine_config config, size_t short_by, size_t offset) {
    size_t bytes;
    gpulse_status status = gpulse_engine_size(&config, sizeof config, &bytes);
    if (status) return status;
    CHECK(memory = realloc(memory, bytes + offset));
    return gpulse_engine_init(&config, sizeof config, (char *)memory + offset, bytes - short_by, &engine);
}

static void run_for(int64_t duration_us) {
    for (int64_t end_us = now_us + duration_us, wait_us; now_us < end_us; now_us += wait_us) {
        EXPECT(GPULSE_OK, gpulse_engine_poll(engine, &wait_us));
    }
}

static void watches_share_a_series_and_end(void) {
    gpulse_watch_id fast, deep;
    gpulse_value values[10];
    size_t count;
    EXPECT(GPULSE_OK, init(USUAL, 0, 0));
    EXPECT(GPULSE_OK, gpulse_engine_watch(engine, 1, POWER, SECOND / 10, 1, &fast));
    EXPECT(GPULSE_OK, gpulse_engine_watch(engine, 1, POWER, SECOND, 4, &deep));
    EXPECT(GPULSE_NOT_YET, gpulse_engine_latest(engine, 1, POWER, values));
    run_for(SECOND);
    EXPECT(10, reads);
    EXPECT(GPULSE_OK, gpulse_engine_since(engine, 1, POWER, 0, values, COUNT(values), &count));
    CHECK(count == 4 && values[0].time_us == 600000 && values[3].value == 200.0 && values[3].raw == 200000);

    EXPECT(GPULSE_OK, gpulse_engine_unwatch(engine, fast));
    EXPECT(GPULSE_NOT_FOUND, gpulse_engine_unwatch(engine, fast));
    run_for(2 * SECOND);
    EXPECT(GPULSE_OK, gpulse_engine_unwatch(engine, deep));
    run_for(2 * SECOND);
    EXPECT(12, reads);
    EXPECT(GPULSE_NOT_WATCHED, gpulse_engine_since(engine, 1, POWER, 0, values, COUNT(values), &count));
    CHECK(bytes_written > 0);
}

static int32_t keep(void *context, const gpulse_value *values, size_t count) {
    memcpy(context, values, count * sizeof *values);
    return 0;
}

static void an_absent_value_has_its_reason_and_no_number(void) {
    const gpulse_field fields[] = {{0, FAN}, {0, POWER}};
    gpulse_value values[2];
    EXPECT(GPULSE_OK, init(USUAL, 0, 0));
    EXPECT(GPULSE_OK, gpulse_engine_watch(engine, 0, FAN, SECOND, 1, NULL));
    run_for(1);
    EXPECT(GPULSE_OK, gpulse_engine_fetch(engine, fields, 2, keep, values));
    CHECK(values[0].status == GPULSE_NO_PERMISSION && values[0].time_us == 0);
    CHECK(isnan(values[0].value) && values[0].raw == GPULSE_UNKNOWN);
    CHECK(values[1].status == GPULSE_NOT_WATCHED && values[1].time_us == GPULSE_UNKNOWN);
}

static void statistics_and_energy_add_up(void) {
    gpulse_stats stats;
    gpulse_energy energy;
    EXPECT(GPULSE_OK, init(USUAL, 0, 0));
    EXPECT(GPULSE_OK, gpulse_engine_watch(engine, 1, POWER, SECOND / 50, 1, NULL));
    EXPECT(GPULSE_OK, gpulse_engine_push(engine, 0, ENERGY, now_us, GPULSE_OK, 5000));
    run_for(SECOND);
    EXPECT(GPULSE_OK, gpulse_engine_begin(engine, 7));
    run_for(3 * SECOND);
    EXPECT(GPULSE_OK, gpulse_engine_end(engine, 7, 0));
    run_for(1);
    EXPECT(GPULSE_OK, gpulse_engine_push(engine, 0, ENERGY, now_us, GPULSE_OK, 7500));
    EXPECT(GPULSE_WRONG_STATE, gpulse_engine_energy(engine, 1, 7, &energy, sizeof energy));
    EXPECT(GPULSE_OK, gpulse_engine_finish(engine));

    EXPECT(GPULSE_OK, gpulse_engine_stats(engine, 1, POWER, &stats, sizeof stats));
    CHECK(stats.count == 201 && stats.mean == 200.0 && stats.integral == 800.0 && isnan(stats.increase));
    EXPECT(GPULSE_OK, gpulse_engine_stats(engine, 0, ENERGY, &stats, sizeof stats));
    CHECK(stats.increase == 2.5 && isnan(stats.mean));
    EXPECT(GPULSE_OK, gpulse_engine_energy(engine, 1, 7, &energy, sizeof energy));
    CHECK(energy.count == 1 && energy.time_us == 3 * SECOND && fabs(energy.energy_j - 600.0) < 0.1);
    EXPECT(GPULSE_OK, gpulse_engine_energy(engine, 1, GPULSE_UNMARKED, &energy, sizeof energy));
    CHECK(fabs(energy.energy_j - 200.0) < 0.1);
    EXPECT(GPULSE_NOT_FOUND, gpulse_engine_energy(engine, 0, 7, &energy, sizeof energy));
    EXPECT(GPULSE_WRONG_STATE, gpulse_engine_begin(engine, 0));
}

#define INIT_WITH(change) (config = USUAL, config.change, init(config, 0, 0))

static void add_window(void *context, const gpulse_window *window) {
    gpulse_window *sum = context;
    CHECK(window->field.gpu == 1 && window->start_us == sum->end_us && window->mean == 200.0 && window->coverage > 0.9);
    sum->end_us = window->end_us;
    sum->count += window->count;
    sum->raw_total += window->raw_total;
}

static void ten_windows_add_up_and_a_phase_is_read_on_the_way(void) {
    gpulse_engine_config config;
    gpulse_window sum = {0};
    gpulse_energy energy;
    gpulse_stats stats;
    EXPECT(GPULSE_OK, init(USUAL, 0, 0));
    EXPECT(GPULSE_NO_ROOM, gpulse_engine_close_window(engine, add_window, &sum));
    EXPECT(GPULSE_OK, INIT_WITH(flags = GPULSE_ENGINE_WINDOWS));
    EXPECT(GPULSE_OK, gpulse_engine_watch(engine, 1, POWER, 33333, 1, NULL));
    EXPECT(GPULSE_OK, gpulse_engine_begin(engine, 2));
    for (int window = 0; window < 10; window++) {
        run_for(SECOND);
        EXPECT(GPULSE_NULL_POINTER, gpulse_engine_close_window(engine, NULL, NULL));
        EXPECT(GPULSE_OK, gpulse_engine_close_window(engine, add_window, &sum));
        EXPECT(GPULSE_OK, gpulse_engine_energy_so_far(engine, 1, 2, &energy, sizeof energy));
        CHECK(fabs(energy.energy_j - 200.0 * (window + 1)) < 60.0);
    }
    EXPECT(GPULSE_OK, gpulse_engine_stats(engine, 1, POWER, &stats, sizeof stats));
    CHECK(sum.count == 301 && stats.count == 301 && sum.raw_total == 1999980 && stats.integral == 1999.98);
}

static void bad_arguments_get_a_status(void) {
    gpulse_engine_config config;
    int64_t wait_us;
    EXPECT(GPULSE_NO_ROOM, init(USUAL, 1, 0));
    EXPECT(GPULSE_BAD_VALUE, init(USUAL, 0, 4));
    EXPECT(GPULSE_NO_ROOM, INIT_WITH(frame_bytes = 100));
    EXPECT(GPULSE_NULL_POINTER, INIT_WITH(clock = NULL));
    EXPECT(GPULSE_NULL_POINTER, INIT_WITH(phase_names = NULL));
    EXPECT(GPULSE_BAD_VALUE, INIT_WITH(host = "\xff"));
    EXPECT(GPULSE_BAD_VALUE, INIT_WITH(gpus = 0));
    EXPECT(GPULSE_BAD_VALUE, INIT_WITH(late_us = -1));
    EXPECT(GPULSE_BAD_VALUE, INIT_WITH(power = 9));
    EXPECT(GPULSE_BAD_VALUE, INIT_WITH(flags = 2));
    EXPECT(GPULSE_NULL_POINTER, gpulse_engine_init(&USUAL, sizeof USUAL, NULL, 99999, &engine));
    CHECK(engine == NULL && bytes_written == 0);
    EXPECT(GPULSE_NULL_POINTER, gpulse_engine_poll(engine, &wait_us));

    EXPECT(GPULSE_OK, init(USUAL, 0, 0));
    EXPECT(GPULSE_NULL_POINTER, gpulse_engine_poll(engine, NULL));
    EXPECT(GPULSE_NOT_FOUND, gpulse_engine_watch(engine, 2, POWER, SECOND, 1, NULL));
    EXPECT(GPULSE_BAD_VALUE, gpulse_engine_watch(engine, 0, 999, SECOND, 1, NULL));
    EXPECT(GPULSE_NO_ROOM, gpulse_engine_watch(engine, 0, POWER, SECOND, 11, NULL));
    EXPECT(GPULSE_NOT_FOUND, gpulse_engine_begin(engine, 8));
    EXPECT(GPULSE_NOT_FOUND, gpulse_engine_end(engine, 0, 0));
}

static size_t by_the_formula(gpulse_engine_config c) {
    const size_t wide = sizeof(void *) == 8, fit = (24 * c.phase_sets * c.phase_sets + 92 * c.phase_sets + 7) / 8 * 8;
    const size_t each_gpu = (wide ? 648 : 568) + 80 * c.phases + 12 * c.marks + fit;
    const size_t shared = (wide ? 672 + 16 * c.phases : 544 + 8 * c.phases) + c.frame_bytes;
    return shared + c.gpus * each_gpu + 120 * c.fields + 56 * c.watches + 16 * c.history;
}

static void memory_by_the_formula_is_enough_for_few_phases_too(void) {
    gpulse_engine_config c = USUAL;
    size_t bytes;
    for (c.phases = 0; c.phases < 8; c.phases++) {
        c.phase_sets = (uint16_t)(c.phases > 0 ? c.phases + 1 : 0);
        EXPECT(GPULSE_OK, gpulse_engine_size(&c, sizeof c, &bytes));
        EXPECT(GPULSE_OK, init(c, bytes - by_the_formula(c), 0));
        EXPECT(GPULSE_NO_ROOM, init(c, bytes - by_the_formula(c) + 1, 0));
    }
}

static void the_size_is_that_of_the_formula_in_the_docs(void) {
    const gpulse_engine_config c = USUAL;
    size_t bytes;
    EXPECT(GPULSE_OK, gpulse_engine_size(&c, sizeof c, &bytes));
    EXPECT(by_the_formula(c), bytes);

    gpulse_engine_config with_windows = USUAL;
    size_t more_bytes;
    with_windows.flags = GPULSE_ENGINE_WINDOWS;
    EXPECT(GPULSE_OK, gpulse_engine_size(&with_windows, sizeof with_windows, &more_bytes));
    EXPECT(bytes + 56 * c.fields, more_bytes);
}

static void metrics_have_names_and_units(void) {
    gpulse_metric metric;
    gpulse_metric_info info;
    for (gpulse_metric id = 0; gpulse_metric_describe(id, &info, sizeof info) == GPULSE_OK; id++) {
        CHECK(gpulse_metric_find(info.name, &metric) == GPULSE_OK && metric == id);
    }
    EXPECT(GPULSE_OK, gpulse_metric_describe(ENERGY, &info, sizeof info));
    CHECK(!strcmp(info.name, "energy") && !strcmp(info.unit, "J") && info.scale == 1000);
    EXPECT(GPULSE_KIND_COUNTER, info.kind);
    EXPECT(GPULSE_NOT_FOUND, gpulse_metric_find("voltage", &metric));
    EXPECT(GPULSE_BAD_VALUE, gpulse_metric_describe(ENERGY, &info, 4));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(watches_share_a_series_and_end, ""),
        TEST(an_absent_value_has_its_reason_and_no_number, ""),
        TEST(statistics_and_energy_add_up, ""),
        TEST(ten_windows_add_up_and_a_phase_is_read_on_the_way, ""),
        TEST(bad_arguments_get_a_status, ""),
        TEST(the_size_is_that_of_the_formula_in_the_docs, ""),
        TEST(memory_by_the_formula_is_enough_for_few_phases_too, ""),
        TEST(metrics_have_names_and_units, ""),
    };
    return run_test(tests, COUNT(tests), argc, argv);
}
