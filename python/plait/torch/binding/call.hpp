// One of torch's asynchronous calls, from its posting to its end. For any thread.
//
// Until somebody needs to be told of the end, the requests stay here, so that a thread which waits
// drives plait itself. Otherwise plait calls back, and the crew finishes the call.
#pragma once

#include <ATen/core/ivalue.h>

#include "job.hpp"
#include "staging.hpp"

namespace plait
{

// Where a call's functions of plait's go, and whether they block.
struct Posting {
    plait_comm *comm;
    std::vector<plait_request *> *requests; // null to block

    plait_request **request() const
    {
        return requests ? &requests->emplace_back() : nullptr;
    }
};

using Post = std::function<void(const Posting &)>;
using Future = c10::intrusive_ptr<c10::ivalue::Future>;

class Call : public std::enable_shared_from_this<Call>
{
  public:
    const Tensors outputs;
    std::function<void()> on_end; // set before it is posted

    Call(const std::shared_ptr<Group> &on, Staging &&tensors, Tensors results, Post posting)
        : outputs(std::move(results)), group(on), device(tensors.device()),
          staging(std::move(tensors)), post_requests(std::move(posting)), watched(device)
    {
    }

    // Once. It may block, if the call is on an accelerator or its posting does.
    void post(plait_comm *comm) noexcept
    {
        try {
            staging.await_device();
            post_requests({comm, &requests});
        } catch (...) {
            note(std::current_exception());
        }
        std::erase(requests, nullptr);
        refused = requests.empty() ? failure() : nullptr;
        put_down();
    }

    // Once it has been posted: why nothing was started, if so.
    std::exception_ptr refusal() const
    {
        return refused;
    }

    // From now on the call ends by itself.
    void watch()
    {
        if (origin.is_inherited())
            return;

        std::unique_lock lock(mutex);

        watched = true;
        if (state == State::POSTED)
            hand_over(lock);
    }

    // Returns whether it has ended by the deadline. A signal's exception fails the group.
    bool await(Clock::time_point deadline)
    {
        origin.check();

        std::unique_lock lock(mutex);

        while (state != State::ENDED) {
            // A signal's handler may wait for this call too, so it must not run while this thread
            // has the requests. That is so for any spell shorter than the wait hook's period.
            Clock::time_point pause = Clock::now() + SIGNAL_PERIOD / 2;

            if (state == State::POSTED) {
                state = State::TAKEN;
                lock.unlock();
                drive(std::min(deadline, pause));
            } else {
                changed.wait_until(lock, std::min(deadline, pause));
                lock.unlock();
            }
            if (Clock::now() >= pause) {
                watch();
                if (is_interrupted())
                    abort();
                throw_interruption();
            }
            lock.lock();
            if (Clock::now() >= deadline && state != State::ENDED)
                return false;
        }

        Future ending = future;
        lock.unlock();
        if (ending)
            ending->wait();
        return true;
    }

    bool has_ended() const
    {
        std::lock_guard lock(mutex);

        return state == State::ENDED;
    }

    std::exception_ptr failure() const
    {
        std::lock_guard lock(mutex);

        return error;
    }

    void abort()
    {
        if (std::shared_ptr<Group> open = group.lock())
            plait_abort(open->comm.get());
    }

    Future get_future()
    {
        std::unique_lock lock(mutex);

        if (future)
            return future;
        future = c10::make_intrusive<c10::ivalue::Future>(
            c10::ListType::ofTensors(), device ? std::vector{*device} : std::vector<at::Device>{});

        bool late = state == State::ENDED;
        lock.unlock();
        if (late)
            fulfil();
        else
            watch();
        return future;
    }

  private:
    // While it is TAKEN, one waiting thread has the requests, or plait.
    enum class State {
        QUEUED,
        POSTED,
        TAKEN,
        ENDED
    };

    const Origin origin;
    const std::weak_ptr<Group> group;
    const std::optional<at::Device> device;
    Staging staging;
    Post post_requests;
    std::vector<plait_request *> requests;
    std::exception_ptr refused;

    mutable std::mutex mutex;
    std::condition_variable changed;
    State state = State::QUEUED;
    bool watched;
    std::exception_ptr error;
    Future future;

    std::atomic<size_t> awaited_count{0};
    std::shared_ptr<Call> self_while_handed_over;

    void note(const std::exception_ptr &cause)
    {
        std::lock_guard lock(mutex);

        if (!error)
            error = cause;
    }

    void put_down()
    {
        std::unique_lock lock(mutex);

        state = State::POSTED;
        if (watched)
            hand_over(lock);
        changed.notify_all();
    }

    void drive(Clock::time_point deadline)
    {
        for (int done = 1; done && !requests.empty();) {
            auto left = std::chrono::ceil<Milliseconds>(deadline - Clock::now()).count();

            note(failure_of(
                plait_test(&requests.back(), static_cast<int>(std::max<int64_t>(left, 0)), &done)));
            if (done)
                requests.pop_back();
        }
        if (requests.empty())
            finish();
        else
            put_down();
    }

    // The count is one more than the requests, so that this loop ends before the call does.
    void hand_over(std::unique_lock<std::mutex> &lock)
    {
        state = State::TAKEN;
        lock.unlock();
        self_while_handed_over = shared_from_this();
        awaited_count = requests.size() + 1;
        for (plait_request *&each : requests) {
            if (plait_status status = plait_notify(&each, count_end, this))
                count_end(status, this);
        }
        count_end(PLAIT_OK, this);
    }

    static void count_end(plait_status status, void *argument)
    {
        auto *self = static_cast<Call *>(argument);

        self->note(failure_of(status));
        if (--self->awaited_count == 0)
            Crew::get().run([call = std::move(self->self_while_handed_over)] { call->finish(); });
    }

    void finish() noexcept
    {
        try {
            if (!failure())
                staging.deliver();
        } catch (...) {
            note(std::current_exception());
        }
        staging = Staging();
        if (on_end)
            on_end();

        std::unique_lock lock(mutex);
        bool has_future = future.defined();

        state = State::ENDED;
        lock.unlock();
        changed.notify_all();
        if (has_future)
            fulfil();
    }

    void fulfil()
    {
        if (std::exception_ptr cause = failure())
            future->setError(cause);
        else
            future->markCompleted(c10::IValue(outputs));
    }
};

} // namespace plait
