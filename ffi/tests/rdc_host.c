// Loads the RDC module as RDC does. The ABI is declared here afresh, so that the two sides check each other.
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

#include "check.h"

typedef struct {
    uint32_t gpu_index, field_id;
} field;

typedef struct {
    uint32_t gpu_index;
    struct {
        uint32_t field_id;
        int32_t status;
        uint64_t ts;
        uint32_t type;
        union {
            int64_t l_int;
            double dbl;
            char str[256];
        } value;
    } field_value;
} gpu_value;

_Static_assert(sizeof(gpu_value) == 288 && offsetof(gpu_value, field_value.value) == 32, "RDC's layout");

enum { OK, NOT_SUPPORTED, SMI_ERROR, FAIL_LOAD_MODULE, BAD_PARAMETER = 5, NOT_FOUND };
enum { GPU_COUNT = 1, DEV_NAME, GPU_CLOCK = 100, GPU_TEMP = 201, POWER_USAGE = 300, GPU_UTIL = 500, MEMORY_USAGE };
enum { INTEGER, STRING = 2 };

typedef uint32_t callback(gpu_value *values, uint32_t count, void *user_data);

static uint32_t (*init)(uint64_t flags);
static uint32_t (*destroy)(void);
static uint32_t (*query)(uint32_t *ids, uint32_t *count);
static uint32_t (*value_get)(field *fields, uint32_t count, callback *deliver, void *user_data);
static uint32_t (*watch)(field *fields, uint32_t count);
static uint32_t (*unwatch)(field *fields, uint32_t count);

static void load(void) {
    void *module = dlopen("libgpulse_rdc.so", RTLD_NOW);
    CHECK(module);
    CHECK(*(void **)&init = dlsym(module, "rdc_module_init"));
    CHECK(*(void **)&destroy = dlsym(module, "rdc_module_destroy"));
    CHECK(*(void **)&query = dlsym(module, "rdc_telemetry_fields_query"));
    CHECK(*(void **)&value_get = dlsym(module, "rdc_telemetry_fields_value_get"));
    CHECK(*(void **)&watch = dlsym(module, "rdc_telemetry_fields_watch"));
    CHECK(*(void **)&unwatch = dlsym(module, "rdc_telemetry_fields_unwatch"));
}

static struct cache {
    gpu_value values[64];
    uint32_t count, batches, answer;
} cache;

static uint32_t keep(gpu_value *values, uint32_t count, void *user_data) {
    CHECK(user_data == &cache && count <= 16 && cache.count + count <= COUNT(cache.values));
    memcpy(cache.values + cache.count, values, count * sizeof *values);
    cache.count += count;
    cache.batches++;
    return cache.answer;
}

// RDC asks again at each period, so a value that is not there yet is no failure.
static int32_t get_one(field one) {
    cache.count = 0;
    EXPECT(OK, value_get(&one, 1, keep, &cache));
    EXPECT(1, cache.count);
    CHECK(cache.values[0].gpu_index == one.gpu_index && cache.values[0].field_value.field_id == one.field_id);
    return cache.values[0].field_value.status;
}

static int64_t integer(field one) {
    EVENTUALLY(get_one(one) == OK);
    EXPECT(INTEGER, cache.values[0].field_value.type);
    return cache.values[0].field_value.value.l_int;
}

static void values_are_in_rdcs_units(void) {
    field fields[] = {{1, POWER_USAGE}, {1, GPU_TEMP}, {1, GPU_CLOCK}, {1, GPU_UTIL}, {1, DEV_NAME}};
    EXPECT(OK, init(0));
    EXPECT(OK, watch(fields, COUNT(fields)));
    EXPECT(350000000, integer(fields[0]));
    CHECK(llabs((long long)cache.values[0].field_value.ts / 1000 - time(NULL)) < 100);
    EXPECT(61000, integer(fields[1]));
    EXPECT(1980000000, integer(fields[2]));
    EXPECT(90, integer(fields[3]));
    EXPECT(2, integer((field){0, GPU_COUNT}));
    EXPECT(2LL << 30, integer((field){1, MEMORY_USAGE}));  // Not watched, and so read for this call alone.

    EXPECT(OK, get_one(fields[4]));
    EXPECT(STRING, cache.values[0].field_value.type);
    CHECK(strcmp(cache.values[0].field_value.value.str, "NVIDIA H100 80GB HBM3") == 0);
    EXPECT(OK, destroy());
}

static void a_query_writes_only_its_own_ids(void) {
    uint32_t ids[64], count = 999, has_power = 0;
    memset(ids, 0xFF, sizeof ids);
    EXPECT(OK, init(0));
    EXPECT(OK, query(ids, &count));
    CHECK(count > 10 && count < COUNT(ids) && ids[count] == UINT32_MAX);
    for (uint32_t i = 0; i < count; i++) {
        CHECK(ids[i] != 200);  // This GPU has no memory sensor.
        has_power += ids[i] == POWER_USAGE;
    }
    EXPECT(1, has_power);
    EXPECT(OK, destroy());
}

static void batches_hold_sixteen_and_go_on_past_a_failure(void) {
    field fields[40];
    for (size_t i = 0; i < COUNT(fields); i++) fields[i] = (field){0, DEV_NAME};
    fields[3].field_id = 9999;
    fields[4] = (field){7, POWER_USAGE};
    EXPECT(OK, init(0));
    EXPECT(OK, value_get(fields, COUNT(fields), keep, &cache));
    CHECK(cache.count == 40 && cache.batches == 3);
    EXPECT(NOT_SUPPORTED, cache.values[3].field_value.status);
    EXPECT(NOT_FOUND, cache.values[4].field_value.status);
    EXPECT(OK, cache.values[39].field_value.status);

    cache = (struct cache){.answer = 42};
    EXPECT(42, value_get(fields, COUNT(fields), keep, &cache));
    EXPECT(1, cache.batches);
    EXPECT(OK, destroy());
}

static void watching_is_idempotent_and_tries_every_field(void) {
    field fields[] = {{0, 9999}, {0, POWER_USAGE}};
    EXPECT(OK, init(0));
    EXPECT(NOT_SUPPORTED, watch(fields, 2));
    EXPECT(NOT_SUPPORTED, watch(fields, 2));
    EXPECT(OK, unwatch(fields + 1, 1));
    EXPECT(NOT_FOUND, unwatch(fields + 1, 1));
    EXPECT(OK, destroy());
}

static void a_lost_gpu_gives_no_stale_value(void) {
    field power = {0, POWER_USAGE};
    EXPECT(OK, init(0));
    EXPECT(OK, watch(&power, 1));
    EXPECT(70000000, integer(power));
    touch("trouble");
    EVENTUALLY(get_one(power) == SMI_ERROR);
    EXPECT(OK, destroy());
}

static void without_a_gpu_nothing_works_and_nothing_crashes(void) {
    field power = {0, POWER_USAGE};
    keep_driver_loaded();
    EXPECT(FAIL_LOAD_MODULE, init(0));
    EXPECT(FAIL_LOAD_MODULE, watch(&power, 1));
    EXPECT(BAD_PARAMETER, watch(NULL, 1));
    EXPECT(BAD_PARAMETER, query(NULL, NULL));
    EXPECT(BAD_PARAMETER, value_get(&power, 1, NULL, NULL));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(values_are_in_rdcs_units, "gpus=2; gpu=1 power=350 temperature=61 util=90 mem=2GiB"),
        TEST(a_query_writes_only_its_own_ids, "mem_temperature=none"),
        TEST(batches_hold_sixteen_and_go_on_past_a_failure, ""),
        TEST(watching_is_idempotent_and_tries_every_field, ""),
        TEST(a_lost_gpu_gives_no_stale_value, "if=trouble fault=lost"),
        TEST(without_a_gpu_nothing_works_and_nothing_crashes, "call=Init error=9"),
    };
    if (argc > 1) load();
    return run_test(tests, COUNT(tests), argc, argv);
}
