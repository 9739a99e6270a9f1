// One learner's part in Wildfire. One thread at a time uses it, but any may close it.
#pragma once

#include "elements.hpp"
#include "job.hpp"

namespace plait
{

class Learner
{
  public:
    // The weights are a flat tensor on the CPU, which all later calls read and write.
    Learner(plait_comm *comm, at::Tensor flat, const plait_wildfire_config &config)
        : weights(std::move(flat)), size(plait_size(comm))
    {
        std::optional<plait_dtype> dtype = native_dtype(weights.scalar_type());
        plait_wildfire *made = nullptr;

        TORCH_CHECK(dtype && weights.is_floating_point() && weights.is_cpu() &&
                        weights.is_contiguous(),
                    "plait: the weights must be floating-point numbers in a row on the CPU");

        plait_status status = plait_wildfire_create(comm, weights.numel(), *dtype, &config, &made);
        fire.reset(made, plait_wildfire_free);
        check(status);
    }

    // A call that another thread is in gives up, and frees the handle on its way out.
    void close()
    {
        std::shared_ptr<plait_wildfire> last;
        std::lock_guard lock(mutex);

        is_closed = true;
        last.swap(fire);
    }

    bool step()
    {
        return plait_wildfire_step(Use(*this).get()) != 0;
    }

    void seek(uint64_t steps)
    {
        settle(plait_wildfire_seek(Use(*this).get(), steps));
    }

    void average()
    {
        settle(plait_wildfire_average(Use(*this).get(), weights.data_ptr()));
    }

    void wait()
    {
        settle(plait_wildfire_wait(Use(*this).get(), weights.data_ptr()));
    }

    void finish()
    {
        settle(plait_wildfire_finish(Use(*this).get(), weights.data_ptr()));
    }

    double spread()
    {
        double value = 0;

        settle(plait_wildfire_spread(Use(*this).get(), weights.data_ptr(), &value));
        return value;
    }

    std::vector<int> members()
    {
        std::vector<int> ranks(size);

        ranks.resize(plait_wildfire_members(Use(*this).get(), ranks.data(), size));
        return ranks;
    }

    uint64_t statistic(const std::string &name)
    {
        uint64_t value = 0;

        check(plait_wildfire_statistic(Use(*this).get(), name.c_str(), &value));
        return value;
    }

  private:
    // Holds the handle for one call.
    class Use
    {
      public:
        explicit Use(Learner &of) : learner(of), outer(abandonment)
        {
            learner.origin.check();

            std::lock_guard lock(learner.mutex);
            TORCH_CHECK_WITH(DistBackendError, !learner.is_closed,
                             "plait: the averager has been closed or interrupted, or its group "
                             "has been destroyed");
            TORCH_CHECK_WITH(DistBackendError, !learner.is_in_use.exchange(true),
                             "plait: the averager is in another call");
            held = learner.fire;
            abandonment = &learner.is_closed;
        }

        Use(const Use &) = delete;
        Use &operator=(const Use &) = delete;

        ~Use()
        {
            abandonment = outer;
            learner.is_in_use = false;
        }

        plait_wildfire *get() const
        {
            return held.get();
        }

      private:
        Learner &learner;
        const std::atomic<bool> *outer;
        std::shared_ptr<plait_wildfire> held;
    };

    const at::Tensor weights;
    const int size;
    const Origin origin;
    std::mutex mutex;
    std::shared_ptr<plait_wildfire> fire;
    std::atomic<bool> is_closed{false}, is_in_use{false};

    // The program may take long over a signal's exception, and the others must not wait for that.
    void settle(plait_status status)
    {
        if (interruption)
            close();
        check_ousting(status);
    }
};

} // namespace plait
