/* gpulse: GPU sampling, and energy for each phase of a program. docs/embedding.md is the guide.
 * Made by ffi/generate-header; do not edit. MIT OR Apache-2.0.
 *
 * Builds     The hosted library has all of this. The freestanding one has gpulse_engine_*, gpulse_metric_* and
 *            gpulse_status_text, and needs only memcpy, memmove, memset and memcmp (built for Linux, bcmp too).
 * Errors     A call returns GPULSE_OK, which is 0, or a status that says why not, and then leaves its outputs alone
 *            unless it says otherwise. No panic leaves the library. Callbacks must not throw or longjmp.
 * Pointers   A pointer must be valid for its type and count. Null gets GPULSE_NULL_POINTER, except where a meaning is
 *            given. Strings end with a NUL and, paths apart, are UTF-8.
 * Ownership  Arguments are borrowed for the call, unless it says otherwise. A monitor is the only thing to free.
 * Threads    Any thread may make any call. A monitor may be used by many at once, and an engine by one at a time. No
 *            hosted call is safe in a signal handler. After fork, a child may mark phases and start monitors, and must
 *            leave its parent's monitors alone. The library leaves stdout, signals and other children alone.
 * Growth     Names, numbers and layouts never change. A struct marked "May grow" can gain fields at its end, and so
 *            is passed with its sizeof: a program and a library of different releases then still agree.
 */

#ifndef GPULSE_H
#define GPULSE_H

#include <stddef.h>
#include <stdint.h>

// Share of time in which some kernel was running.
#define GPULSE_METRIC_GPU_UTIL 0
// Share of time in which memory was busy; not how full it is.
#define GPULSE_METRIC_MEM_UTIL 1
// Power drawn by the board.
#define GPULSE_METRIC_POWER 2
// Memory in use, without the driver's reserve.
#define GPULSE_METRIC_MEM_USED 3
// Memory that can still be allocated.
#define GPULSE_METRIC_MEM_FREE 4
// Memory installed.
#define GPULSE_METRIC_MEM_TOTAL 5
// Memory that the driver keeps for itself.
#define GPULSE_METRIC_MEM_RESERVED 6
// Temperature of the die.
#define GPULSE_METRIC_TEMPERATURE 7
// Temperature of the memory.
#define GPULSE_METRIC_MEM_TEMPERATURE 8
// Clock of the compute units.
#define GPULSE_METRIC_SM_CLOCK 9
// Clock of the memory.
#define GPULSE_METRIC_MEM_CLOCK 10
// Clock of the graphics engine.
#define GPULSE_METRIC_GRAPHICS_CLOCK 11
// Why the clocks are below their maximum.
#define GPULSE_METRIC_THROTTLE_REASONS 12
// Performance state, from 0 (fastest) to 15.
#define GPULSE_METRIC_PSTATE 13
// Share of time in which the video encoder was busy.
#define GPULSE_METRIC_ENC_UTIL 14
// Share of time in which the video decoder was busy.
#define GPULSE_METRIC_DEC_UTIL 15
// Fan speed as a share of its nominal maximum; may pass 100.
#define GPULSE_METRIC_FAN 16
// The power limit in force.
#define GPULSE_METRIC_POWER_LIMIT 17
// The driver's own count of energy used.
#define GPULSE_METRIC_ENERGY 18
// Memory errors corrected since the driver loaded.
#define GPULSE_METRIC_ECC_CORRECTED 19
// Memory errors not corrected since the driver loaded.
#define GPULSE_METRIC_ECC_UNCORRECTED 20
// Highest possible clock of the compute units.
#define GPULSE_METRIC_MAX_SM_CLOCK 21
// Highest possible clock of the memory.
#define GPULSE_METRIC_MAX_MEM_CLOCK 22
// Highest possible clock of the graphics engine.
#define GPULSE_METRIC_MAX_GRAPHICS_CLOCK 23
// GPU memory that a process holds.
#define GPULSE_METRIC_PROCESS_MEM_USED 24
// Share of time in which a process's kernels were running.
#define GPULSE_METRIC_PROCESS_SM_UTIL 25
// Share of time in which a process kept memory busy.
#define GPULSE_METRIC_PROCESS_MEM_UTIL 26
// Share of the SMs that had work, over time.
#define GPULSE_METRIC_SM_ACTIVITY 27
// Warps resident, as a share of the most that fit.
#define GPULSE_METRIC_SM_OCCUPANCY 28
// Share of time in which the tensor cores were working.
#define GPULSE_METRIC_TENSOR_ACTIVITY 29
// Share of the memory's bandwidth in use.
#define GPULSE_METRIC_DRAM_ACTIVITY 30
// PCIe traffic from the GPU.
#define GPULSE_METRIC_PCIE_TX 31
// PCIe traffic to the GPU.
#define GPULSE_METRIC_PCIE_RX 32
// NVLink traffic from the GPU.
#define GPULSE_METRIC_NVLINK_TX 33
// NVLink traffic to the GPU.
#define GPULSE_METRIC_NVLINK_RX 34
// Energy used by a module that holds a CPU beside the GPU.
#define GPULSE_METRIC_MODULE_ENERGY 35
// CPU use of all the job's processes, where one core is 100.
#define GPULSE_METRIC_JOB_CPU 256
// CPU use of the busiest of its processes that are on a GPU.
#define GPULSE_METRIC_JOB_MAIN_CPU 257
// Time that its processes waited for a free core, summed.
#define GPULSE_METRIC_JOB_CPU_WAIT 258
// How many of its processes used, or waited for, a whole core.
#define GPULSE_METRIC_JOB_SATURATED 259
// How many of those are on no GPU.
#define GPULSE_METRIC_JOB_SATURATED_WORKERS 260
// Resident memory of its processes, summed.
#define GPULSE_METRIC_JOB_RSS 261
// What it read from files and pipes.
#define GPULSE_METRIC_JOB_READ 262
// What it wrote to files and pipes.
#define GPULSE_METRIC_JOB_WRITE 263
// How many of its processes were blocked on IO.
#define GPULSE_METRIC_JOB_IO_WAIT 264

// Success.
#define GPULSE_OK 0

// A pointer that is needed is null.
#define GPULSE_NULL_POINTER 1

// An argument is out of range, misaligned, of the wrong size or not UTF-8.
#define GPULSE_BAD_VALUE 2

// A capacity is used up, or the memory given is too small.
#define GPULSE_NO_ROOM 3

// There is no such GPU, metric, watch or phase; or a list has ended.
#define GPULSE_NOT_FOUND 4

// The call does not suit the handle's mode, or its state.
#define GPULSE_WRONG_STATE 5

// A callback asked to stop.
#define GPULSE_CANCELLED 6

// No GPU can be sampled.
#define GPULSE_NO_SOURCE 7

// The time allowed has passed.
#define GPULSE_TIMEOUT 8

// A file, a thread or a process could not be had, or a write failed.
#define GPULSE_IO 9

// A bug in gpulse was caught. Free the handle.
#define GPULSE_PANIC 10

// No value: nobody watches the field.
#define GPULSE_NOT_WATCHED 50

// No value: the field has not been read yet.
#define GPULSE_NOT_YET 51

// No value: the read failed. From here on, the codes are 100 more than a recording's reasons for absence.
#define GPULSE_READ_FAILED 100

// No value: this GPU or driver does not have the metric.
#define GPULSE_UNSUPPORTED 101

// No value: this user may not read it.
#define GPULSE_NO_PERMISSION 102

// No value: the GPU cannot be reached.
#define GPULSE_LOST 103

// No value: the driver did not answer in time.
#define GPULSE_HUNG 104

// No value: the driver does not say whose it is.
#define GPULSE_UNATTRIBUTABLE 105

// No value: the source gave none, and no reason.
#define GPULSE_NOT_AVAILABLE 106

// No value: the GPU is suspended, and reading would wake it.
#define GPULSE_ASLEEP 107

// No value: the process has left the GPU.
#define GPULSE_GONE 108

// No value: the driver does not report it while the GPU is partitioned.
#define GPULSE_PARTITIONED 109

// A level, with a meaningful minimum, mean and maximum.
#define GPULSE_KIND_GAUGE 0

// A running total. A decrease means that it was reset.
#define GPULSE_KIND_COUNTER 1

// A set of bits.
#define GPULSE_KIND_FLAGS 2

// In place of an integer that is not known.
#define GPULSE_UNKNOWN INT64_MIN

// The period of a watch that causes no read, and only keeps the samples that arrive anyway.
#define GPULSE_NEVER INT64_MAX

// The most values that a `gpulse_batch_fn` is given at once.
#define GPULSE_BATCH 16

// The report, as `gpulse report` prints it.
#define GPULSE_FORMAT_TEXT 0

// The report, as `gpulse report --json` prints it.
#define GPULSE_FORMAT_JSON 1

// In place of a GPU's index, all of them.
#define GPULSE_ALL_GPUS 65535

// A thread in this process calls the driver. If that hangs, samples stop; if it crashes, so does the process.
#define GPULSE_MODE_THREAD 0

// The caller's own loop calls the driver, through `gpulse_poll`. Reads never block, but any other call can.
#define GPULSE_MODE_POLL 1

// A worker process calls the driver, and is replaced if it hangs or crashes.
#define GPULSE_MODE_PROCESS 2

// Keep no summary, as suits an agent that only watches.
#define GPULSE_NO_SUMMARY 1

// Power samples are the readings of an instant.
#define GPULSE_POWER_POINT 0

// Power samples are means over as much as a second.
#define GPULSE_POWER_MEAN 1

// Power samples are those of the NVIDIA driver's 20 ms buffer. On an H100 or H200, even shorter phases are resolved.
#define GPULSE_POWER_BUFFERED 3

// Gives an engine room for `gpulse_engine_close_window`: 56 bytes more for each field.
#define GPULSE_ENGINE_WINDOWS 1

// In place of a phase, the time outside every phase.
#define GPULSE_UNMARKED 65535

// Schedule, history, statistics, windows, phase energy and a recording, all within memory that the caller gives. It uses no
// allocator, thread or libc, and there is nothing to free. One thread at a time may use it.
typedef struct gpulse_engine gpulse_engine;

// Samples this machine's GPUs. Any number of threads may use it at once, until one of them frees it.
typedef struct gpulse_monitor gpulse_monitor;

// `GPULSE_OK`, or why not. Later releases may add codes.
typedef int32_t gpulse_status;

// One of the `GPULSE_METRIC_` constants.
typedef uint16_t gpulse_metric;

// What a metric is. May grow.
typedef struct gpulse_metric_info {
  // As `gpulse --metrics` takes it.
  char name[48];
  // The unit's symbol, in UTF-8; empty for a plain number.
  char unit[16];
  // How many steps of a raw value make one unit: 1000 for power, whose raw values are milliwatts.
  uint32_t scale;
  // One of the `GPULSE_KIND_` constants.
  uint32_t kind;
} gpulse_metric_info;

// How to sample. Zero every field that you do not set. May grow.
typedef struct gpulse_options {
  // One of the `GPULSE_MODE_` constants.
  uint32_t mode;
  // 0, or `GPULSE_NO_SUMMARY`.
  uint32_t flags;
  // Polls `metrics` at this period, and makes them "default" if they are null. 0 is each metric's usual period.
  int64_t interval_us;
  // How long the driver may take to start in a thread or a worker; 0 is 60 s.
  int64_t start_timeout_us;
  // What to read even if nobody watches it, such as "default" or "power,gpu_util@100ms". Null is nothing.
  const char *metrics;
  // Indices or the starts of UUIDs, such as "0,GPU-8a1c". Null is all.
  const char *gpus;
  // "nvml", "smi", "amd" or "replay:FILE". Null is "auto".
  const char *source;
  // A file to record to, from a thread of its own in every mode. It must not exist. Null is no recording.
  const char *recording;
  // For `GPULSE_MODE_PROCESS`, the `gpulse` command of this release. Null finds it on `PATH`.
  const char *worker;
  // Where sysfs is mounted. Null is `$GPULSE_SYSFS`, or else "/sys".
  const char *sysfs;
} gpulse_options;

// What all occurrences of one phase cost. May grow.
typedef struct gpulse_energy {
  // How many times it began.
  uint64_t count;
  // The time in which it was open.
  int64_t time_us;
  // Its energy; NaN if there was no power.
  double energy_j;
  // How far the truth may lie from that. It is meant to hold nine times in ten.
  double error_j;
} gpulse_energy;

// A GPU, or a partition of one such as a MIG instance. Text that is not known is empty. May grow.
typedef struct gpulse_gpu_info {
  // The number by which other calls name it. Indices may have gaps.
  uint16_t index;
  // For a partition, the index of the whole GPU; otherwise `index` again.
  uint16_t parent;
  // 1 if it is played back from a file, and so is no live GPU.
  uint32_t is_replay;
  // The model.
  char name[96];
  // Its identity across machines.
  char uuid[96];
  // The PCI address.
  char bus_id[32];
} gpulse_gpu_info;

// Names a watch. It is never 0.
typedef uint32_t gpulse_watch_id;

// One metric of one GPU.
typedef struct gpulse_field {
  // The GPU's index.
  uint16_t gpu;
  // What is measured.
  gpulse_metric metric;
} gpulse_field;

// What is known of a field at one time.
typedef struct gpulse_value {
  // Of what.
  struct gpulse_field field;
  // `GPULSE_OK`, or why there is no number.
  gpulse_status status;
  // When it was read; `GPULSE_UNKNOWN` if it has not been.
  int64_t time_us;
  // The number in the metric's unit, such as watts; NaN if there is none.
  double value;
  // The same, exactly, in steps of the metric's scale; `GPULSE_UNKNOWN` if there is none.
  int64_t raw;
} gpulse_value;

// Takes `count` values, which it borrows for the call. It returns 0 to go on, and anything else to stop.
typedef int32_t (*gpulse_batch_fn)(void *context, const struct gpulse_value *values, size_t count);

// One occurrence of a phase. It is 0 if nothing was recording.
typedef uint64_t gpulse_phase_id;

// Gives the present, in microseconds on a monotonic clock.
typedef int64_t (*gpulse_clock_fn)(void *context);

// Reads one field, in steps of the metric's scale. It returns `GPULSE_OK`, or a reason such as `GPULSE_LOST`.
typedef gpulse_status (*gpulse_read_fn)(void *context, uint16_t gpu, gpulse_metric metric, int64_t *raw);

// Takes the recording's header, and then one whole frame at a time. It borrows the bytes for the call.
typedef void (*gpulse_write_fn)(void *context, const uint8_t *bytes, size_t count);

// An engine's callbacks and capacities. The strings must outlive the engine; the arrays need not. May grow.
typedef struct gpulse_engine_config {
  // What to add to the clock to get Unix microseconds.
  int64_t unix_offset_us;
  // The most by which a pushed sample is late; up to 15 s.
  int64_t late_us;
  // Required.
  gpulse_clock_fn clock;
  // May be null if every sample is pushed.
  gpulse_read_fn read;
  // Null for no recording.
  gpulse_write_fn write;
  // Passed to the three callbacks. If they call this engine, they get `GPULSE_WRONG_STATE`.
  void *context;
  // The machine's name in the recording, or null.
  const char *host;
  // The model of each GPU, or null.
  const char *const *gpu_names;
  // The UUID of each GPU, or null.
  const char *const *gpu_uuids;
  // The name of each phase. A phase is known by its index here.
  const char *const *phase_names;
  // How many GPUs there are. Their indices run from 0.
  uint16_t gpus;
  // How many phase names there are.
  uint16_t phases;
  // How many different sets of phases are open together, the empty set included; up to 64. Without nesting it is
  // `phases + 1`. With fewer, brief phases get wider bounds.
  uint16_t phase_sets;
  // How many begins and ends fall within 200 ms plus `late_us`.
  uint16_t marks;
  // How many fields are ever watched or pushed.
  uint32_t fields;
  // How many watches there are at once.
  uint32_t watches;
  // The depths of all watched fields, added up.
  uint32_t history;
  // The largest frame: at least 96 more than the longest name, or than a GPU's model and UUID together.
  uint32_t frame_bytes;
  // One of the `GPULSE_POWER_` constants.
  uint32_t power;
  // `GPULSE_ENGINE_WINDOWS`, or 0.
  uint32_t flags;
} gpulse_engine_config;

// A field's statistics since the engine began, in the metric's unit. What is not known is NaN. May grow.
typedef struct gpulse_stats {
  // How many samples had a value; 0 for a counter.
  uint64_t count;
  // For how long the value was known; 0 for a counter.
  int64_t covered_us;
  // The least value.
  double min;
  // The mean, weighted by time.
  double mean;
  // The greatest value.
  double max;
  // The value integrated over seconds: for power, joules.
  double integral;
  // For a counter, how far it has risen, across resets.
  double increase;
} gpulse_stats;

// What one field did in one window, in the metric's unit. What is not known is NaN.
//
// A window has the samples that came while it was open, and the time from the sample before them to the last of them.
// The time after that counts in the next window. So `count`, `covered_us` and `raw_total` add up exactly.
typedef struct gpulse_window {
  // Of what.
  struct gpulse_field field;
  // When the window before it was closed.
  int64_t start_us;
  // When it was closed.
  int64_t end_us;
  // How many samples had a value.
  uint64_t count;
  // For how long the value was known.
  int64_t covered_us;
  // That time as a share of the window's length, from 0 to 1.
  double coverage;
  // The least value; NaN for a counter.
  double min;
  // The mean over the covered time; NaN for a counter.
  double mean;
  // The greatest value; NaN for a counter.
  double max;
  // The energy of the covered time, if the field is power or an energy counter.
  double energy_j;
  // The raw value integrated over seconds or, for a counter, its raw increase; `GPULSE_UNKNOWN` if there is none.
  int64_t raw_total;
} gpulse_window;

// Takes one field's window, which it borrows for the call.
typedef void (*gpulse_window_fn)(void *context, const struct gpulse_window *window);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// A few words on any status, in static storage.
const char *gpulse_status_text(gpulse_status status);

// Describes a metric. Ids run from 0 with no gaps, and `GPULSE_NOT_FOUND` ends the list.
gpulse_status gpulse_metric_describe(gpulse_metric metric, struct gpulse_metric_info *info, size_t info_size);

// Finds a metric by its name, such as "power".
gpulse_status gpulse_metric_find(const char *name, gpulse_metric *metric);

// What went wrong in this thread's latest call that failed, and what to do about it. It is never null, and lasts
// until the thread's next failure.
const char *gpulse_last_error(void);

// The present on the clock of all hosted times: `CLOCK_MONOTONIC`, in microseconds.
int64_t gpulse_now_us(void);

// A hosted time as Unix microseconds, by the wall clock as it is now set.
int64_t gpulse_to_unix_us(int64_t time_us);

// Loads the driver, finds the GPUs and starts sampling. `options` may be null, for a thread that reads only what is
// watched. The caller owns the monitor, and must give it to `gpulse_free`.
gpulse_status gpulse_start(const struct gpulse_options *options, size_t options_size, struct gpulse_monitor **monitor);

// In `GPULSE_MODE_POLL`, reads what is due, and says how long to wait before calling again: a second at most.
// Call it sooner after a new watch. When a replay has ended, the wait is `GPULSE_NEVER`.
gpulse_status gpulse_poll(struct gpulse_monitor *monitor, int64_t *wait_us);

// Reads everything once more, closes the recording and makes the summary. Watched values stay readable.
// The summary charges the program with the GPUs that it used. It first waits 80 ms for the power sensor, which lags.
//
// If the driver hangs in a thread, it returns after 2 s and leaves that thread behind; the summary names the fault.
// `GPULSE_IO` means that the recording is incomplete. The summary is whole even then.
gpulse_status gpulse_stop(struct gpulse_monitor *monitor);

// After `gpulse_stop`, gives the report in one of the `GPULSE_FORMAT_`s. The monitor owns the text until it is freed.
gpulse_status gpulse_summary(const struct gpulse_monitor *monitor, uint32_t format, const char **text);

// After `gpulse_stop`, gives the energy of the phase with this name. "(unmarked)" is the time outside every phase.
gpulse_status gpulse_phase_energy(const struct gpulse_monitor *monitor,
                                  const char *name,
                                  struct gpulse_energy *energy,
                                  size_t energy_size);

// Stops the monitor if that has not been done, and frees it. Null does nothing.
void gpulse_free(struct gpulse_monitor *monitor);

// Describes the GPU at a position in the monitor's list. Positions run from 0, and `GPULSE_NOT_FOUND` ends the list.
gpulse_status gpulse_gpu(const struct gpulse_monitor *monitor,
                         size_t position,
                         struct gpulse_gpu_info *info,
                         size_t info_size);

// Returns `GPULSE_OK` if the field can be watched, and otherwise why not, such as `GPULSE_UNSUPPORTED`.
gpulse_status gpulse_supports(const struct gpulse_monitor *monitor, uint16_t gpu, gpulse_metric metric);

// Has a field read each `period_us`, and its latest `depth` values kept, at 16 bytes each. Watches on one field share
// one series, at the shortest period and the greatest depth. `id` may be null if the watch is never to be ended.
gpulse_status gpulse_watch(struct gpulse_monitor *monitor,
                           uint16_t gpu,
                           gpulse_metric metric,
                           int64_t period_us,
                           uint32_t depth,
                           gpulse_watch_id *id);

// The same for every GPU and MIG instance that has the metric, until the monitor stops. It is `GPULSE_UNSUPPORTED` if
// none has. A GPU that is lost has absent values, and the others go on. `count` takes their number, and may be null.
gpulse_status gpulse_watch_all(struct gpulse_monitor *monitor,
                               gpulse_metric metric,
                               int64_t period_us,
                               uint32_t depth,
                               size_t *count);

// Ends a watch. With a field's last, its history goes and it is no longer read.
gpulse_status gpulse_unwatch(struct gpulse_monitor *monitor, gpulse_watch_id id);

// Waits until every watched field has been read once, or returns `GPULSE_TIMEOUT`. In `GPULSE_MODE_POLL` it polls.
gpulse_status gpulse_wait(struct gpulse_monitor *monitor, int64_t timeout_us);

// Gives a field's latest value, and returns that value's status. The value is written even if it has no number.
// It never waits on the driver. A value that a thread or a worker is 3 s late to renew has the status `GPULSE_HUNG`.
gpulse_status gpulse_latest(const struct gpulse_monitor *monitor,
                            uint16_t gpu,
                            gpulse_metric metric,
                            struct gpulse_value *value);

// Copies up to `capacity` of a field's values from `since_us` on, oldest first, and sets `count`. To go on from there,
// ask for the last one's time plus 1. It never waits on the driver.
gpulse_status gpulse_since(const struct gpulse_monitor *monitor,
                           uint16_t gpu,
                           gpulse_metric metric,
                           int64_t since_us,
                           struct gpulse_value *values,
                           size_t capacity,
                           size_t *count);

// Gives `deliver` the latest value of each field, in order and in batches, on this thread and before returning. Each
// value has its own status and time. `deliver` may call the monitor, but not free it. It never waits on the driver.
gpulse_status gpulse_fetch(const struct gpulse_monitor *monitor,
                           const struct gpulse_field *fields,
                           size_t count,
                           gpulse_batch_fn deliver,
                           void *context);

// Begins a phase. The mark reaches every monitor of this process, and a `gpulse run` around it; with neither it does
// nothing. It never blocks or calls the driver. Phases may nest and overlap. Up to 255 bytes of `name` are copied.
//
// `device` is null for all GPUs. A CUDA ordinal ("0") or a UUID ties the phase to one.
gpulse_status gpulse_begin(const char *name, const char *device, gpulse_phase_id *phase);

// Ends a phase, from any thread. `items` counts its work, such as tokens, or is 0. Ending phase 0 does nothing.
gpulse_status gpulse_end(gpulse_phase_id phase, uint64_t items);

// Ends the process's previous state, and begins a phase whose name is this number. State 0 is no phase.
// A `state-log` export shows the number in its last column.
gpulse_status gpulse_set_state(uint32_t state);

// Converts a recording or a log, as `gpulse export` does. `format` is a name such as "state-log", "csv" or "jsonl".
// `gpu` is an index or `GPULSE_ALL_GPUS`. `output` must not exist, and is not left behind by a failure.
gpulse_status gpulse_export(const char *input, const char *format, uint16_t gpu, const char *output);

// Says exactly how much memory an engine of this configuration takes.
gpulse_status gpulse_engine_size(const struct gpulse_engine_config *config, size_t config_size, size_t *bytes);

// Makes an engine in `memory`, and writes the recording's header. The memory must be aligned to 8 bytes, and must
// stay in place and be left alone for as long as the engine is used.
gpulse_status gpulse_engine_init(const struct gpulse_engine_config *config,
                                 size_t config_size,
                                 void *memory,
                                 size_t memory_size,
                                 struct gpulse_engine **engine);

// As `gpulse_watch`. The field keeps its statistics, and its share of `fields`, even after the watch.
gpulse_status gpulse_engine_watch(struct gpulse_engine *engine,
                                  uint16_t gpu,
                                  gpulse_metric metric,
                                  int64_t period_us,
                                  uint32_t depth,
                                  gpulse_watch_id *id);

// As `gpulse_unwatch`.
gpulse_status gpulse_engine_unwatch(struct gpulse_engine *engine, gpulse_watch_id id);

// Reads the fields that are due, writes a frame once a second, and says how long to wait before calling again.
// Call it sooner after a new watch.
gpulse_status gpulse_engine_poll(struct gpulse_engine *engine, int64_t *wait_us);

// Takes a sample that the caller read itself, as from the driver's buffer. `status` and `raw` are as from a
// `gpulse_read_fn`. The field need not be watched. Its samples must come in order of time.
gpulse_status gpulse_engine_push(struct gpulse_engine *engine,
                                 uint16_t gpu,
                                 gpulse_metric metric,
                                 int64_t time_us,
                                 gpulse_status status,
                                 int64_t raw);

// Begins the phase at that index in `phase_names`, on every GPU. Phases may nest and overlap.
gpulse_status gpulse_engine_begin(struct gpulse_engine *engine, uint16_t phase);

// Ends the latest occurrence of a phase. `items` counts its work in the recording, or is 0.
gpulse_status gpulse_engine_end(struct gpulse_engine *engine, uint16_t phase, uint64_t items);

// Writes the last frame and works out the phases' energy. After this the engine can only be read.
gpulse_status gpulse_engine_finish(struct gpulse_engine *engine);

// As `gpulse_latest`.
gpulse_status gpulse_engine_latest(const struct gpulse_engine *engine,
                                   uint16_t gpu,
                                   gpulse_metric metric,
                                   struct gpulse_value *value);

// As `gpulse_since`.
gpulse_status gpulse_engine_since(const struct gpulse_engine *engine,
                                  uint16_t gpu,
                                  gpulse_metric metric,
                                  int64_t since_us,
                                  struct gpulse_value *values,
                                  size_t capacity,
                                  size_t *count);

// As `gpulse_fetch`, except that `deliver` gets `GPULSE_WRONG_STATE` if it calls this engine.
gpulse_status gpulse_engine_fetch(const struct gpulse_engine *engine,
                                  const struct gpulse_field *fields,
                                  size_t count,
                                  gpulse_batch_fn deliver,
                                  void *context);

// Gives the statistics of a field that has been watched or pushed.
gpulse_status gpulse_engine_stats(const struct gpulse_engine *engine,
                                  uint16_t gpu,
                                  gpulse_metric metric,
                                  struct gpulse_stats *stats,
                                  size_t stats_size);

// Gives the energy of a phase, or of `GPULSE_UNMARKED`, once the engine is finished. If the GPU had no power sample,
// it returns `GPULSE_NOT_FOUND`.
gpulse_status gpulse_engine_energy(const struct gpulse_engine *engine,
                                   uint16_t gpu,
                                   uint16_t phase,
                                   struct gpulse_energy *energy,
                                   size_t energy_size);

// The same at any time, up to about four power samples ago, while the engine goes on. The next reading differs by the
// energy in between. Readings less than a few seconds apart widen the bounds of brief phases.
gpulse_status gpulse_engine_energy_so_far(struct gpulse_engine *engine,
                                          uint16_t gpu,
                                          uint16_t phase,
                                          struct gpulse_energy *energy,
                                          size_t energy_size);

// Closes the open window, gives `deliver` that of each field, and opens the next. Close the last one after
// `gpulse_engine_finish`. Without `GPULSE_ENGINE_WINDOWS` it returns `GPULSE_NO_ROOM`.
gpulse_status gpulse_engine_close_window(struct gpulse_engine *engine, gpulse_window_fn deliver, void *context);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* GPULSE_H */
