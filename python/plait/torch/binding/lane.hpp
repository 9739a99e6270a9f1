// Posts a group's calls in the order in which they were made. For any thread.
//
// Most are posted at once. But one that must first wait, as for an accelerator, is left to the
// crew, and so are those that come up behind it.
#pragma once

#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include "work.hpp"

namespace plait
{

// What torch says about a call, beside its tensors.
struct Order {
    c10d::OpType type;
    const char *title; // for the profiler
    bool blocking = false;
    Milliseconds timeout = c10d::kUnsetTimeout;
    bool posting_blocks = false, delivery_blocks = false;

    Order(c10d::OpType of, const char *name) : type(of), title(name)
    {
    }

    template <typename Options>
    Order(c10d::OpType of, const char *name, const Options &options)
        : type(of), title(name), blocking(!options.asyncOp), timeout(options.timeout)
    {
    }
};

class Lane : public std::enable_shared_from_this<Lane>
{
  public:
    const std::shared_ptr<Group> group;
    std::atomic<uint64_t> call_count{0};

    Lane(std::shared_ptr<Group> of, Milliseconds limit) : group(std::move(of))
    {
        set_timeout(limit);
    }

    void set_timeout(Milliseconds limit)
    {
        timeout = limit;
        check(plait_set_timeout(comm(), limit_ms(limit)));
    }

    plait_comm *comm() const
    {
        return group->comm.get();
    }

    // Null for a blocking call, which has then ended.
    template <typename Poster>
    c10::intrusive_ptr<Work> run(const Order &order, const Tensors &inputs, const Tensors &outputs,
                                 Staging &&staging, const Poster &post)
    {
        uint64_t number = ++call_count;

        origin.check();
        // Only a Work shows the profiler a call in the way that it expects.
        if (order.blocking && order.timeout == c10d::kUnsetTimeout && queued_count == 0 &&
            !at::hasCallbacks()) {
            staging.await_device();
            post(Posting{comm(), nullptr});
            staging.deliver();
            return nullptr;
        }

        bool waits = order.posting_blocks || staging.device();
        auto call = std::make_shared<Call>(group, std::move(staging), outputs,
                                           with_timeout(order.timeout, post));
        auto work = c10::make_intrusive<Work>(call, plait_rank(comm()), order.type, order.title,
                                              inputs, number);
        if (order.delivery_blocks)
            call->watch();
        submit(call, waits, !c10d::isP2POp(order.type));
        if (!order.blocking)
            return work;
        work->wait(kNoTimeout);
        return nullptr;
    }

    // The collectives that have not been seen to end.
    std::vector<std::shared_ptr<Call>> unfinished()
    {
        origin.check();

        std::lock_guard lock(mutex);
        std::vector<std::shared_ptr<Call>> calls;

        for (const std::weak_ptr<Call> &each : collectives)
            calls.push_back(each.lock());
        std::erase_if(calls, [](const auto &each) { return !each || each->has_ended(); });
        return calls;
    }

    void await_posted()
    {
        if (origin.is_inherited())
            return;

        std::unique_lock lock(mutex);

        while (!emptied.wait_for(lock, SIGNAL_PERIOD, [this] { return queue.empty(); })) {
            lock.unlock();
            if (is_interrupted())
                plait_abort(comm());
            lock.lock();
        }
    }

  private:
    const Origin origin;
    std::atomic<Milliseconds> timeout{};
    std::mutex mutex;
    std::condition_variable emptied;
    std::deque<std::shared_ptr<Call>> queue; // a call stays until it has been posted
    std::atomic<size_t> queued_count{0};
    std::vector<std::weak_ptr<Call>> collectives;

    Post with_timeout(Milliseconds own, Post post)
    {
        if (own == c10d::kUnsetTimeout)
            return post;
        return [this, own, post = std::move(post)](const Posting &posting) {
            auto restore =
                c10::make_scope_exit([&] { plait_set_timeout(comm(), limit_ms(timeout)); });

            check(plait_set_timeout(comm(), limit_ms(own)));
            post(posting);
        };
    }

    void submit(const std::shared_ptr<Call> &call, bool waits, bool is_collective)
    {
        std::unique_lock lock(mutex);

        if (collectives.size() == collectives.capacity())
            std::erase_if(collectives, [](const auto &each) { return each.expired(); });
        if (is_collective)
            collectives.push_back(call);
        if (queue.empty() && !waits) {
            lock.unlock();
            call->post(comm());
            if (call->refusal())
                std::rethrow_exception(call->refusal());
            return;
        }
        queue.push_back(call);
        if (queued_count++ == 0)
            Crew::get().run([self = shared_from_this()] { self->drain(); });
    }

    void drain()
    {
        for (bool more = true; more;) {
            std::unique_lock lock(mutex);
            std::shared_ptr<Call> next = queue.front();

            lock.unlock();
            next->post(comm());
            lock.lock();
            queue.pop_front();
            more = --queued_count > 0;
            lock.unlock();
        }
        emptied.notify_all();
    }
};

} // namespace plait
