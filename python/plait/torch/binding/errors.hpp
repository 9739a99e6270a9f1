// Turns plait's failures, and Python's signals, into exceptions. For any thread.
#pragma once

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include <c10/util/Exception.h>
#include <plait/plait.h>
#include <torch/csrc/utils/pybind.h>

namespace plait
{

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// How often a waiting thread looks for signals.
constexpr Milliseconds SIGNAL_PERIOD{100};

// Set when the interpreter exits: the time from which nothing is waited for any more.
inline std::atomic<Clock::time_point> last_moment{Clock::time_point::max()};

// What a signal's handler has raised, until plait has let go of the call. A plain pointer, since a
// destructor at the thread's end would need the interpreter.
inline thread_local std::exception_ptr *interruption;

// While this thread is in a learner's call: another sets this to end it, and to spare the group.
inline thread_local const std::atomic<bool> *abandonment;

// Runs Python's signal handlers, which only the main thread can.
inline bool is_interrupted()
{
    if (last_moment.load() != Clock::time_point::max())
        return Clock::now() >= last_moment.load();
    if (!interruption && gettid() == getpid()) {
        pybind11::gil_scoped_acquire gil;

        if (PyErr_CheckSignals() != 0)
            interruption =
                new std::exception_ptr(std::make_exception_ptr(pybind11::error_already_set()));
    }
    return interruption != nullptr;
}

inline void throw_interruption()
{
    std::unique_ptr<std::exception_ptr> raised(std::exchange(interruption, nullptr));

    if (raised)
        std::rethrow_exception(*raised);
}

// Of the function of plait's that this thread has just called; null for a success.
inline std::exception_ptr failure_of(plait_status status)
{
    if (status == PLAIT_OK)
        return nullptr;
    return std::make_exception_ptr(c10::DistBackendError(
        {__func__, __FILE__, __LINE__}, std::string("plait: ") + plait_last_error()));
}

// This rank may not go on with the others. Python has a class for each of the two causes.
struct Ousted : std::runtime_error {
    plait_status status;

    explicit Ousted(plait_status cause)
        : std::runtime_error(std::string("plait: ") + plait_last_error()), status(cause)
    {
    }
};

inline void check(plait_status status)
{
    throw_interruption();
    if (status != PLAIT_OK)
        std::rethrow_exception(failure_of(status));
}

inline void check_ousting(plait_status status)
{
    throw_interruption();
    if (status == PLAIT_ERROR_NO_QUORUM || status == PLAIT_ERROR_EVICTED)
        throw Ousted(status);
    check(status);
}

} // namespace plait
