// Marks phases with the scope guard, and prints what each one cost.
#include <chrono>
#include <gpulse.hpp>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <thread>

namespace {

void check(gpulse_status status) {
    if (status != GPULSE_OK) throw std::runtime_error(gpulse_last_error());
}

void work(int milliseconds) { std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds)); }

}  // namespace

int main() try {
    gpulse_options options{};
    options.metrics = "default";
    gpulse_monitor *started = nullptr;
    check(gpulse_start(&options, sizeof options, &started));
    std::unique_ptr<gpulse_monitor, decltype(&gpulse_free)> monitor(started, gpulse_free);

    for (int batch = 0; batch < 5; batch++) {
        {
            gpulse::Phase load("load");
            work(30);
        }
        gpulse::Phase infer("infer");
        work(70);
        infer.add_items(32);
    }

    const char *report = nullptr;
    check(gpulse_stop(monitor.get()));
    check(gpulse_summary(monitor.get(), GPULSE_FORMAT_TEXT, &report));
    std::cout << report;
} catch (const std::exception &error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
}
