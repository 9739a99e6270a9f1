// The c10d::Backend of one group: how it is made, shrunk and closed, and what Python asks of it
// beyond torch's calls. For any thread.
#pragma once

#include <map>

#include "dispatcher.hpp"
#include "learner.hpp"

namespace plait
{

constexpr const char *NAME = "plait";

struct Options final : c10d::Backend::Options {
    explicit Options(Milliseconds limit = kBackendDefaultTimeout)
        : c10d::Backend::Options(NAME, limit)
    {
    }

    // It overrides a function only in the versions of torch that have it.
    virtual c10::intrusive_ptr<c10d::Backend::Options> clone() const
    {
        return c10::make_intrusive<Options>(*this);
    }
};

class Backend final : public Dispatcher
{
  public:
    Backend(const std::shared_ptr<Group> &group, Milliseconds timeout)
        : Dispatcher(std::make_shared<Lane>(group, timeout)),
          options(c10::make_intrusive<plait::Options>(timeout))
    {
        init();
    }

    c10::intrusive_ptr<Backend> subgroup(const std::vector<int> &ranks, Milliseconds timeout)
    {
        std::shared_ptr<Lane> parent = lane();

        return c10::make_intrusive<Backend>(
            std::make_shared<Group>(parent->group->job, parent->comm(), ranks), timeout);
    }

    bool supportsSplitting() const override
    {
        return true;
    }

    c10::intrusive_ptr<c10d::Backend> split(const c10::intrusive_ptr<c10d::Store> & /*store*/,
                                            const std::vector<int> &ranks,
                                            const c10::intrusive_ptr<Options> &wanted) override
    {
        if (std::ranges::find(ranks, rank_) == ranks.end())
            return nullptr;
        return subgroup(ranks, (wanted ? wanted : options)->timeout);
    }

    bool supportsShrinking() const override
    {
        return true;
    }

    // It sends nothing, so the excluded may be dead or alive. torch then destroys this group.
    c10::intrusive_ptr<c10d::Backend> shrink(const std::vector<int64_t> &excluded, int flags,
                                             const c10::intrusive_ptr<Options> &wanted) override
    {
        constexpr int SHRINK_ABORT = 1;
        std::vector<int> ranks = first_ranks(size_);

        if (flags & SHRINK_ABORT)
            fail();
        std::erase_if(ranks, [&](int rank) { return std::ranges::count(excluded, rank) > 0; });
        return subgroup(ranks, (wanted ? wanted : options)->timeout);
    }

    // torch cannot shrink a group by nobody, so if none has failed, this one starts afresh.
    std::vector<int> failed_ranks()
    {
        std::shared_ptr<Lane> old = lane();
        std::unique_lock alone(calling_roll, std::try_to_lock);

        TORCH_CHECK_WITH(DistBackendError, alone, "plait: failed_ranks is running already");

        std::vector<int> failed = old->group->call_roll(options->timeout);
        if (failed.empty()) {
            auto fresh = std::make_shared<Lane>(
                std::make_shared<Group>(old->group->job, old->comm(), first_ranks(size_)),
                options->timeout);
            std::lock_guard lock(mutex);

            if (open_lane)
                open_lane.swap(fresh);
        }
        throw_interruption();
        return failed;
    }

    // Unlike abort, it leaves the group open to shrink.
    void fail()
    {
        plait_abort(lane()->comm());
    }

    void set_class(int traffic)
    {
        check(plait_set_class(lane()->comm(), static_cast<plait_class>(traffic)));
    }

    uint64_t statistic(const std::string &name)
    {
        uint64_t value = 0;

        check(plait_statistic(lane()->comm(), name.c_str(), &value));
        return value;
    }

    std::map<std::string, uint64_t> statistics()
    {
        using Figures = std::map<std::string, uint64_t>;
        Figures all;

        check(plait_statistics(
            lane()->comm(),
            [](const char *name, uint64_t value, void *into) noexcept {
                static_cast<Figures *>(into)->emplace(name, value);
            },
            &all));
        return all;
    }

    void set_name(const std::string &name)
    {
        check(plait_set_name(lane()->comm(), name.c_str()));
    }

    // It lasts no longer than the group, or the other learners would wait for it.
    std::shared_ptr<Learner> learner(const at::Tensor &weights, const plait_wildfire_config &config)
    {
        auto made = std::make_shared<Learner>(lane()->comm(), weights, config);
        std::lock_guard lock(mutex);

        TORCH_CHECK_WITH(DistBackendError, open_lane, "plait: the group has been destroyed");
        std::erase_if(learners, [](const auto &each) { return each.expired(); });
        learners.push_back(made);
        return made;
    }

    bool is_open()
    {
        std::lock_guard lock(mutex);

        return open_lane != nullptr;
    }

    void shutdown() override
    {
        if (std::shared_ptr<Lane> closing = close())
            closing->await_posted();
        throw_interruption();
    }

    void abort() override
    {
        if (std::shared_ptr<Lane> closing = close())
            plait_abort(closing->comm());
    }

    void setTimeout(Milliseconds timeout) override
    {
        lane()->set_timeout(timeout);
        options->timeout = timeout;
    }

    // NOLINTNEXTLINE(readability-const-return-type): torch's declaration
    const std::string getBackendName() const override
    {
        return NAME;
    }

    c10::intrusive_ptr<Options> getBackendOptions() override
    {
        return options;
    }

    void setSequenceNumberForGroup() override
    {
    }

    uint64_t getSequenceNumberForGroup() override
    {
        return lane()->call_count;
    }

  private:
    const c10::intrusive_ptr<Options> options;
    std::mutex calling_roll;
    std::vector<std::weak_ptr<Learner>> learners; // under the mutex

    std::shared_ptr<Lane> close()
    {
        std::unique_lock lock(mutex);
        std::shared_ptr<Lane> closing = std::exchange(open_lane, nullptr);
        std::vector<std::weak_ptr<Learner>> left = std::exchange(learners, {});

        lock.unlock();
        for (const std::weak_ptr<Learner> &each : left) {
            if (std::shared_ptr<Learner> alive = each.lock())
                alive->close();
        }
        return closing;
    }
};

} // namespace plait
