// torch's handle of a call. The call goes on if the handle is dropped.
#pragma once

#include <torch/csrc/distributed/c10d/Work.hpp>

#include "call.hpp"

namespace plait
{

using Started = c10::intrusive_ptr<c10d::Work>;

class Work final : public c10d::Work
{
  public:
    std::shared_ptr<const plait_envelope> envelope; // of a receive

    Work(std::shared_ptr<Call> of, int rank, c10d::OpType type, const char *title,
         const Tensors &inputs, uint64_t number)
        : c10d::Work(rank, type, title, inputs), call(std::move(of)), sequence(number)
    {
        call->on_end = std::exchange(recordFunctionEndCallback_, nullptr);
    }

    ~Work() override
    {
        call->watch();
    }

    bool isCompleted() override
    {
        return call->await(Clock::now());
    }

    bool isSuccess() const override
    {
        return !call->failure();
    }

    std::exception_ptr exception() const override
    {
        return call->failure();
    }

    // A wait that runs out leaves the call in flight.
    bool wait(Milliseconds timeout) override
    {
        bool limited = timeout.count() > 0 && timeout < std::chrono::years(100);

        TORCH_CHECK_WITH(DistBackendError,
                         call->await(limited ? Clock::now() + timeout : Clock::time_point::max()),
                         "plait: Operation timed out! The call has not ended within ",
                         timeout.count(), " ms");
        if (std::exception_ptr cause = call->failure())
            std::rethrow_exception(cause);
        synchronize();
        return true;
    }

    int sourceRank() const override
    {
        TORCH_CHECK(envelope && call->await(Clock::now()),
                    "plait: only a receive that has ended has a source");
        return envelope->rank;
    }

    Tensors result() override
    {
        TORCH_CHECK(isCompleted(), "plait: the call has no result yet; wait for it");
        return call->outputs;
    }

    Future getFuture() override
    {
        return call->get_future();
    }

    void abort() override
    {
        call->abort();
    }

    uint64_t getSequencenumber() const override
    {
        return sequence;
    }

  private:
    const std::shared_ptr<Call> call;
    const uint64_t sequence;
};

} // namespace plait
