// The engine as a BMC would use it: static memory, three callbacks, and a recording that goes down a serial line.
// Here the board is simulated and the line is stdout, so:  ./freestanding | gpulse report -
#include <gpulse.h>
#include <stdio.h>

enum { IDLE, BUSY };
struct board {
    int64_t now_us;
    int phase;
};

static int64_t board_clock(void *context) { return ((struct board *)context)->now_us; }

static gpulse_status board_read(void *context, uint16_t gpu, gpulse_metric metric, int64_t *raw) {
    if (gpu != 0 || metric != GPULSE_METRIC_POWER) return GPULSE_UNSUPPORTED;
    *raw = ((struct board *)context)->phase == BUSY ? 400000 : 100000;  // Milliwatts.
    return GPULSE_OK;
}

static void board_write(void *context, const uint8_t *bytes, size_t count) {
    (void)context;
    fwrite(bytes, 1, count, stdout);
}

static gpulse_status run_phase(gpulse_engine *engine, struct board *board, int phase, int64_t duration_us) {
    const int64_t end_us = board->now_us + duration_us;
    board->phase = phase;
    gpulse_status status = gpulse_engine_begin(engine, phase);
    for (int64_t wait_us = 0; !status && board->now_us < end_us; board->now_us += wait_us) {
        status = gpulse_engine_poll(engine, &wait_us);
    }
    return status ? status : gpulse_engine_end(engine, phase, 0);
}

int main(void) {
    static uint64_t memory[3072 / sizeof(uint64_t)];  // gpulse_engine_size gives the exact need.
    static const char *const phase_names[] = {[IDLE] = "idle", [BUSY] = "busy"};
    struct board board = {0};
    const gpulse_engine_config config = {
        .clock = board_clock, .read = board_read, .write = board_write, .context = &board, .host = "simulated",
        .gpus = 1, .fields = 1, .watches = 1, .history = 1, .frame_bytes = 128,
        .phase_names = phase_names, .phases = 2, .phase_sets = 3, .marks = 4,
    };
    gpulse_engine *engine = NULL;
    gpulse_energy busy;

    gpulse_status status = gpulse_engine_init(&config, sizeof config, memory, sizeof memory, &engine);
    if (!status) status = gpulse_engine_watch(engine, 0, GPULSE_METRIC_POWER, 10000, 1, NULL);
    if (!status) status = run_phase(engine, &board, IDLE, 5000000);
    if (!status) status = run_phase(engine, &board, BUSY, 10000000);
    if (!status) status = gpulse_engine_finish(engine);
    if (!status) status = gpulse_engine_energy(engine, 0, BUSY, &busy, sizeof busy);

    if (status) fprintf(stderr, "error: %s\n", gpulse_status_text(status));
    else fprintf(stderr, "busy: %.0f J\n", busy.energy_j);
    return status != GPULSE_OK;
}
