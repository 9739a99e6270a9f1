// Owners of plait's handles: a job, which is joined through torch's store, and the groups in it.
//
// Even torch's default group is a subgroup of the job, so that groups may end in any order. The job
// is left when the last one ends, or when the interpreter does.
#pragma once

#include <algorithm>
#include <mutex>
#include <numeric>
#include <vector>

#include <c10/util/ScopeExit.h>
#include <torch/csrc/distributed/c10d/Store.hpp>

#include "crew.hpp"

namespace plait
{

// For torch, 0 is no limit.
inline int64_t limit_ms(Milliseconds timeout)
{
    return timeout.count() > 0 ? timeout.count() : PLAIT_NO_TIMEOUT;
}

// The members' numbers in the job, in the order of their ranks.
inline std::vector<int> job_ranks(const plait_comm *comm)
{
    std::vector<int> ranks(plait_size(comm));

    for (int i = 0; i < std::ssize(ranks); i++)
        ranks[i] = plait_job_rank(comm, i);
    return ranks;
}

inline std::vector<int> first_ranks(int count)
{
    std::vector<int> ranks(count);

    std::iota(ranks.begin(), ranks.end(), 0);
    return ranks;
}

struct Finalize {
    void operator()(plait_comm *comm) const
    {
        plait_finalize(comm);
    }
};
using Handle = std::unique_ptr<plait_comm, Finalize>;

inline Handle survivors_of(plait_comm *comm, Milliseconds timeout)
{
    plait_comm *made = nullptr;

    check(plait_set_timeout(comm, limit_ms(timeout)));

    plait_status status = plait_shrink(comm, &made);
    // A signal's exception must not lose a group that the other ranks have agreed on.
    if (status != PLAIT_OK)
        check_ousting(status);
    return Handle(made);
}

// The store as plait calls it. It is never asked to wait, since that wait would ignore signals.
struct StoreView {
    c10d::Store &store;
    std::exception_ptr failure;

    template <typename Visit> static plait_store_result guard(void *view, const Visit &visit)
    {
        auto *self = static_cast<StoreView *>(view);

        try {
            return visit(self->store);
        } catch (...) {
            self->failure = std::current_exception();
            return PLAIT_STORE_FAILED;
        }
    }

    static plait_store_result set(void *view, const char *key, const void *value, size_t size)
    {
        return guard(view, [&](c10d::Store &store) {
            const auto *bytes = static_cast<const uint8_t *>(value);

            store.set(key, std::vector<uint8_t>(bytes, bytes + size));
            return PLAIT_STORE_OK;
        });
    }

    static plait_store_result get(void *view, const char *key, void *value, size_t capacity,
                                  size_t *size, int /*wait_ms*/)
    {
        return guard(view, [&](c10d::Store &store) {
            if (is_interrupted())
                return PLAIT_STORE_FAILED;
            if (!store.check({key}))
                return PLAIT_STORE_ABSENT;

            std::vector<uint8_t> bytes = store.get(key);

            *size = bytes.size();
            std::copy_n(bytes.begin(), std::min(*size, capacity), static_cast<uint8_t *>(value));
            return PLAIT_STORE_OK;
        });
    }
};

class Job
{
  public:
    Job(c10d::Store &store, int rank, int size, Milliseconds timeout)
    {
        StoreView view{store, nullptr};
        plait_config config = PLAIT_CONFIG_INIT;
        plait_comm *joined = nullptr;

        config.rank = rank;
        config.size = size;
        config.timeout_ms = limit_ms(timeout);
        config.store = &view;
        config.store_set = StoreView::set;
        config.store_get = StoreView::get;
        config.wait_hook = [](void *) -> int {
            return is_interrupted() || (abandonment && *abandonment);
        };
        config.wait_hook_period_ms = SIGNAL_PERIOD.count();

        plait_status status = plait_init(&config, &joined);
        whole.reset(joined);
        throw_interruption();
        if (status != PLAIT_OK && view.failure)
            std::rethrow_exception(view.failure);
        check(status);

        std::lock_guard lock(roll().mutex);
        roll().jobs.push_back(this);
    }

    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;

    ~Job()
    {
        if (origin.is_inherited())
            return;

        std::lock_guard lock(roll().mutex);
        std::erase(roll().jobs, this);
    }

    plait_comm *comm() const
    {
        return whole.get();
    }

    // Shrinks the job, which puts the dead out for good, and returns who is left. That takes all
    // its ranks, so if the callers are only some of them, it does nothing and returns nobody.
    std::vector<int> evict(std::vector<int> callers, Milliseconds timeout)
    {
        Handle old;
        // Meanwhile it is out of the reach of other threads, which may be ending the interpreter.
        auto exchange = [&] {
            std::lock_guard lock(roll().mutex);

            whole.swap(old);
        };

        exchange();
        auto put_back = c10::make_scope_exit(exchange);
        TORCH_CHECK_WITH(DistBackendError, old,
                         "plait: the job is being shrunk already, or this rank has left it");

        std::vector<int> members = job_ranks(old.get());
        std::ranges::sort(members);
        std::ranges::sort(callers);
        if (!std::ranges::includes(callers, members))
            return {};
        old = survivors_of(old.get(), timeout);
        return job_ranks(old.get());
    }

    // When the interpreter exits. Calls that nobody has waited for get a moment to finish.
    static void leave_all()
    {
        constexpr std::chrono::seconds GRACE{2};
        std::vector<Handle> left;

        last_moment = Clock::now() + GRACE;
        {
            std::lock_guard lock(roll().mutex);

            for (Job *each : roll().jobs)
                left.push_back(std::move(each->whole));
        }
        left.clear();
        Crew::get().await_idle(Clock::now() + GRACE);
    }

  private:
    struct Roll {
        std::mutex mutex;
        std::vector<Job *> jobs;
    };

    Handle whole;
    const Origin origin;

    // Never destroyed, and empty in a child of fork.
    static Roll &roll()
    {
        static Roll *all = [] {
            pthread_atfork(nullptr, nullptr, [] { all = new Roll; });
            return new Roll;
        }();

        return *all;
    }
};

// Its end finishes the calls in flight.
struct Group {
    std::shared_ptr<Job> job;
    Handle comm;
    Handle remainder; // those who were left at the last roll call, if that was not the job's

    Group(std::shared_ptr<Job> within, plait_comm *parent, const std::vector<int> &ranks)
        : job(std::move(within))
    {
        plait_comm *made = nullptr;
        plait_status status =
            plait_subgroup(parent, ranks.data(), static_cast<int>(ranks.size()), &made);

        comm.reset(made);
        check(status);
    }

    static std::shared_ptr<Group> join(c10d::Store &store, int rank, int size, Milliseconds timeout)
    {
        auto job = std::make_shared<Job>(store, rank, size, timeout);

        return std::make_shared<Group>(job, job->comm(), first_ranks(size));
    }

    // Ends the group's calls, and returns the ranks that have failed, as all survivors agree.
    std::vector<int> call_roll(Milliseconds timeout)
    {
        std::vector<int> members = job_ranks(comm.get()), failed;

        plait_abort(comm.get()); // so that no rank goes on waiting for this one

        std::vector<int> left = job->evict(members, timeout);
        if (left.empty()) {
            remainder = survivors_of((remainder ? remainder : comm).get(), timeout);
            left = job_ranks(remainder.get());
        }
        std::ranges::sort(left);
        for (int i = 0; i < std::ssize(members); i++) {
            if (!std::ranges::binary_search(left, members[i]))
                failed.push_back(i);
        }
        return failed;
    }
};

} // namespace plait
