// The half of a c10d::Backend that takes calls: it hands each of torch's to the function that makes
// it on the group's lane. For any thread.
#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>

#include "lists.hpp"
#include "messages.hpp"
#include "sparse.hpp"

namespace plait
{

class Dispatcher : public c10d::Backend
{
    using Type = c10d::OpType;
    using Lists = std::vector<Tensors>;
    using Splits = std::vector<int64_t>;

  public:
    Started allreduce(Tensors &tensors, const c10d::AllreduceOptions &how) override
    {
        Order order(Type::ALLREDUCE, "plait:all_reduce", how);

        if (only(order, tensors).is_sparse())
            return SparseSum::run(*lane(), order, tensors[0], how.reduceOp);
        return plait::allreduce(*lane(), order, tensors, how.reduceOp);
    }

    Started allreduce_sparse(Tensors &tensors, const c10d::AllreduceOptions &how) override
    {
        return allreduce(tensors, how);
    }

    Started allreduce_coalesced(Tensors &tensors,
                                const c10d::AllreduceCoalescedOptions &how) override
    {
        return plait::allreduce(*lane(), {Type::ALLREDUCE_COALESCED, "plait:all_reduce", how},
                                tensors, how.reduceOp);
    }

    Started reduce(Tensors &tensors, const c10d::ReduceOptions &how) override
    {
        Order order(Type::REDUCE, "plait:reduce", how);

        return plait::reduce(*lane(), order, only(order, tensors), how.reduceOp, how.rootRank);
    }

    Started broadcast(Tensors &tensors, const c10d::BroadcastOptions &how) override
    {
        Order order(Type::BROADCAST, "plait:broadcast", how);

        return plait::broadcast(*lane(), order, only(order, tensors), how.rootRank);
    }

    Started barrier(const c10d::BarrierOptions &how) override
    {
        return plait::barrier(*lane(), {Type::BARRIER, "plait:barrier", how});
    }

    // Any call of plait's that times out names all ranks that are missing.
    void monitoredBarrier(const c10d::BarrierOptions &how, bool /*wait_for_all*/) override
    {
        Order order(Type::BARRIER, "plait:monitored_barrier", how);

        order.blocking = true;
        plait::barrier(*lane(), order);
    }

    Started allgather(Lists &outputs, Tensors &inputs, const c10d::AllgatherOptions &how) override
    {
        return allgather_lists(*lane(), {Type::ALLGATHER, "plait:all_gather", how}, outputs,
                               inputs);
    }

    // Here there is a list for each rank, not for each input.
    Started allgather_coalesced(Lists &outputs, Tensors &inputs,
                                const c10d::AllgatherOptions &how) override
    {
        Order order(Type::ALLGATHER_COALESCED, "plait:all_gather", how);
        Lists by_input(inputs.size());

        for (const Tensors &of_rank : outputs) {
            TORCH_CHECK(of_rank.size() == inputs.size(), order.title, ": a rank's list has ",
                        of_rank.size(), " tensors, but there are ", inputs.size(), " inputs");
            for (size_t i = 0; i < inputs.size(); i++)
                by_input[i].push_back(of_rank[i]);
        }
        return allgather_lists(*lane(), order, by_input, inputs);
    }

    Started gather(Lists &outputs, Tensors &inputs, const c10d::GatherOptions &how) override
    {
        Order order(Type::GATHER, "plait:gather", how);

        return gather_list(*lane(), order, how.rootRank == rank_ ? only(order, outputs) : Tensors(),
                           only(order, inputs), how.rootRank);
    }

    Started scatter(Tensors &outputs, Lists &inputs, const c10d::ScatterOptions &how) override
    {
        Order order(Type::SCATTER, "plait:scatter", how);

        return scatter_list(*lane(), order, only(order, outputs),
                            how.rootRank == rank_ ? only(order, inputs) : Tensors(), how.rootRank);
    }

    Started reduce_scatter(Tensors &outputs, Lists &inputs,
                           const c10d::ReduceScatterOptions &how) override
    {
        Order order(Type::REDUCE_SCATTER, "plait:reduce_scatter", how);

        return reduce_scatter_list(*lane(), order, only(order, outputs), only(order, inputs),
                                   how.reduceOp);
    }

    Started alltoall(Tensors &outputs, Tensors &inputs, const c10d::AllToAllOptions &how) override
    {
        return alltoall_lists(*lane(), {Type::ALLTOALL, "plait:all_to_all", how}, outputs, inputs);
    }

    Started send(Tensors &tensors, int rank, int tag) override
    {
        Order order(Type::SEND, "plait:send");

        return plait::send(*lane(), order, only(order, tensors), rank, tag);
    }

    Started recv(Tensors &tensors, int rank, int tag) override
    {
        Order order(Type::RECV, "plait:recv");

        return receive(*lane(), order, only(order, tensors), rank, tag);
    }

    Started recvAnysource(Tensors &tensors, int tag) override
    {
        Order order(Type::RECVANYSOURCE, "plait:recvAnySource");

        return receive(*lane(), order, only(order, tensors), std::nullopt, tag);
    }

    // Newer versions of torch have other names for the next five, and forward those to these.

    Started _allgather_base(at::Tensor &output, at::Tensor &input,
                            const c10d::AllgatherOptions &how) override
    {
        return allgather_wholes(*lane(), {Type::_ALLGATHER_BASE, "plait:all_gather", how}, {output},
                                {input});
    }

    Started allgather_into_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::AllgatherOptions &how) override
    {
        return allgather_wholes(*lane(), {Type::COALESCED, "plait:all_gather", how}, outputs,
                                inputs);
    }

    Started _reduce_scatter_base(at::Tensor &output, at::Tensor &input,
                                 const c10d::ReduceScatterOptions &how) override
    {
        return reduce_scatter_wholes(*lane(),
                                     {Type::_REDUCE_SCATTER_BASE, "plait:reduce_scatter", how},
                                     {output}, {input}, how.reduceOp);
    }

    Started reduce_scatter_tensor_coalesced(Tensors &outputs, Tensors &inputs,
                                            const c10d::ReduceScatterOptions &how) override
    {
        return reduce_scatter_wholes(*lane(), {Type::COALESCED, "plait:reduce_scatter", how},
                                     outputs, inputs, how.reduceOp);
    }

    Started alltoall_base(at::Tensor &output, at::Tensor &input, Splits &output_splits,
                          Splits &input_splits, const c10d::AllToAllOptions &how) override
    {
        return alltoall_whole(*lane(), {Type::ALLTOALL_BASE, "plait:all_to_all", how}, output,
                              input, output_splits, input_splits);
    }

    // It overrides a function only in the versions of torch that have this call.
    virtual Started gather_single(at::Tensor &output, at::Tensor &input,
                                  const c10d::GatherOptions &how)
    {
        return gather_whole(*lane(), {Type::GATHER, "plait:gather", how}, output, input,
                            how.rootRank);
    }

  protected:
    std::mutex mutex;
    std::shared_ptr<Lane> open_lane; // under the mutex; null once the group has been closed

    explicit Dispatcher(std::shared_ptr<Lane> first)
        : c10d::Backend(plait_rank(first->comm()), plait_size(first->comm())),
          open_lane(std::move(first))
    {
    }

    // A call holds it, since another thread may shut the group down meanwhile.
    std::shared_ptr<Lane> lane()
    {
        std::lock_guard lock(mutex);

        TORCH_CHECK_WITH(DistBackendError, open_lane,
                         "plait: the group has been destroyed or aborted");
        return open_lane;
    }
};

} // namespace plait
