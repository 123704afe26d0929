// A scope guard for gpulse's phases. Header only, C++11. It never throws, blocks or calls the driver.
#ifndef GPULSE_HPP
#define GPULSE_HPP

#include <cstdint>

#include "gpulse.h"

namespace gpulse {

// Marks a phase from its construction until it is ended or destroyed:
//
//     {
//         gpulse::Phase phase("forward");
//         forward<<<grid, block>>>(batch);
//         cudaDeviceSynchronize();  // A mark has the host's time, so wait for the work.
//     }
class Phase {
  public:
    // The name is copied. With `device`, a CUDA ordinal or a UUID, the phase is charged that GPU's energy alone.
    explicit Phase(const char *name, const char *device = nullptr) noexcept
        : status_(gpulse_begin(name, device, &id_)) {}

    Phase(Phase &&other) noexcept : id_(other.id_), items_(other.items_), status_(other.status_) { other.id_ = 0; }

    Phase &operator=(Phase &&other) noexcept {
        if (this != &other) {
            end();
            id_ = other.id_;
            items_ = other.items_;
            status_ = other.status_;
            other.id_ = 0;
        }
        return *this;
    }

    Phase(const Phase &) = delete;
    Phase &operator=(const Phase &) = delete;

    ~Phase() { end(); }

    // Counts work done, such as tokens, so that the report gives joules for each.
    void add_items(std::uint64_t items) noexcept { items_ += items; }

    // Ends the phase now. Further calls do nothing.
    void end() noexcept {
        gpulse_end(id_, items_);
        id_ = 0;
    }

    // GPULSE_OK, unless gpulse_begin refused an argument, in which case nothing is marked.
    gpulse_status status() const noexcept { return status_; }

  private:
    gpulse_phase_id id_ = 0;
    std::uint64_t items_ = 0;
    gpulse_status status_;
};

}  // namespace gpulse

#endif
