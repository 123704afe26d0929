// Prints the power of GPU 0, sampled by a thread in this process.
//     cc watch.c $(pkg-config --cflags --libs gpulse)
#include <gpulse.h>
#include <stdio.h>

int main(void) {
    gpulse_monitor *monitor = NULL;
    gpulse_value power;
    int failed = gpulse_start(NULL, 0, &monitor) ||
                 gpulse_watch(monitor, 0, GPULSE_METRIC_POWER, 100000, 600, NULL) ||  // Each 100 ms; keep a minute.
                 gpulse_wait(monitor, 10000000) ||
                 gpulse_latest(monitor, 0, GPULSE_METRIC_POWER, &power);
    if (failed) fprintf(stderr, "error: %s\n", gpulse_last_error());
    else printf("%.1f W\n", power.value);
    gpulse_free(monitor);
    return failed;
}
