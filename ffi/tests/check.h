// What the C tests share. Each test is a function, run in a process of its own by naming it.
#ifndef CHECK_H
#define CHECK_H

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CHECK(condition)                                                    \
    do {                                                                    \
        if (!(condition)) {                                                 \
            fprintf(stderr, "%s:%d: not %s\n", __FILE__, __LINE__, #condition); \
            exit(1);                                                        \
        }                                                                   \
    } while (0)

#define EXPECT(expected, call)                                                                             \
    do {                                                                                                   \
        long long got = (long long)(call);                                                                 \
        if (got != (long long)(expected)) {                                                                \
            fprintf(stderr, "%s:%d: %s gave %lld, not %s\n", __FILE__, __LINE__, #call, got, #expected);   \
            exit(1);                                                                                       \
        }                                                                                                  \
    } while (0)

// The deadline is there only so that a broken build fails rather than hangs.
#define EVENTUALLY(condition)                                     \
    for (time_t give_up = time(NULL) + 90; !(condition);) {       \
        CHECK(time(NULL) < give_up && #condition);                \
        sleep_ms(10);                                             \
    }

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline void sleep_ms(long milliseconds) {
    struct timespec pause = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    nanosleep(&pause, NULL);
}

static inline void touch(const char *path) {
    FILE *file = fopen(path, "w");
    CHECK(file && fclose(file) == 0);
}

// gpulse unloads a driver that will not start, and what the fake's statics held would then look leaked.
static inline void keep_driver_loaded(void) { CHECK(dlopen("libnvidia-ml.so.1", RTLD_NOW)); }

struct test {
    const char *name;
    void (*run)(void);
    const char *fake_nvml;
};

#define TEST(function, fake_nvml) {#function, function, fake_nvml}

// With no argument, lists each test and the fake NVML's script for it.
static inline int run_test(const struct test *tests, size_t count, int argc, char **argv) {
    for (const struct test *test = tests; test < tests + count; test++) {
        if (argc == 1) {
            printf("%s %s\n", test->name, test->fake_nvml);
        } else if (strcmp(argv[1], test->name) == 0) {
            test->run();
            return 0;
        }
    }
    return argc != 1;
}

#endif
