// Threads for what must run neither on the caller's thread nor on plait's.
//
// A future's callback may wait for another future, as PowerSGD's does. So no task waits for a
// thread: there are as many as there are tasks, and an idle one ends after a while.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include "errors.hpp"

namespace plait
{

class Crew
{
  public:
    // It is never destroyed, since its threads may outlast main. A child of fork gets a new one.
    static Crew &get()
    {
        static Crew *crew = [] {
            pthread_atfork(nullptr, nullptr, [] { crew = new Crew; });
            return new Crew;
        }();

        return *crew;
    }

    // The task must not throw.
    void run(std::function<void()> task)
    {
        std::lock_guard lock(mutex);

        tasks.push_back(std::move(task));
        try {
            if (++unfinished > thread_count) {
                std::thread([this] { serve(); }).detach();
                thread_count++;
            }
        } catch (const std::system_error &) {
            // The system has no more threads, so the task waits for one that there is.
            if (thread_count == 0)
                throw;
        }
        has_task.notify_one();
    }

    void await_idle(Clock::time_point deadline)
    {
        std::unique_lock lock(mutex);

        is_idle.wait_until(lock, deadline, [this] { return unfinished == 0; });
    }

  private:
    static constexpr std::chrono::seconds IDLE_LIFE{30};

    std::mutex mutex;
    std::condition_variable has_task, is_idle;
    std::deque<std::function<void()>> tasks;
    size_t thread_count = 0, unfinished = 0;

    void serve()
    {
        std::unique_lock lock(mutex);

        pthread_setname_np(pthread_self(), "plait-torch");
        while (has_task.wait_for(lock, IDLE_LIFE, [this] { return !tasks.empty(); })) {
            std::function<void()> task = std::move(tasks.front());

            tasks.pop_front();
            lock.unlock();
            task();
            task = nullptr; // it may hold tensors, whose release takes the GIL
            lock.lock();
            if (--unfinished == 0)
                is_idle.notify_all();
        }
        thread_count--;
    }
};

// The process that made an object. A child of fork has the object, but not the threads behind it.
class Origin
{
  public:
    bool is_inherited() const
    {
        return crew != &Crew::get();
    }

    void check() const
    {
        TORCH_CHECK_WITH(DistBackendError, !is_inherited(),
                         "plait: a child of fork must not use its parent's groups");
    }

  private:
    const Crew *crew = &Crew::get();
};

} // namespace plait
