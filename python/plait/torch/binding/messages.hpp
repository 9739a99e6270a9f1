// torch's messages between two ranks. They are bytes, as under Gloo.
#pragma once

#include "checks.hpp"

namespace plait
{

inline void check_address(const Order &order, Lane &lane, std::optional<int> rank, int tag)
{
    if (rank)
        check_rank(order, lane, "rank", *rank);
    TORCH_CHECK(tag >= 0, order.title, ": the tag is ", tag, ", but tags are 0 or more");
}

inline Started send(Lane &lane, const Order &order, const at::Tensor &tensor, int rank, int tag)
{
    check_address(order, lane, rank, tag);

    Staging staging;
    void *data = staging.place(tensor, tensor.scalar_type(), READ);

    return lane.run(order, {tensor}, {tensor}, std::move(staging),
                    [=, bytes = tensor.nbytes()](const Posting &to) {
                        check(
                            plait_send(to.comm, data, bytes, PLAIT_UINT8, rank, tag, to.request()));
                    });
}

inline Started receive(Lane &lane, const Order &order, const at::Tensor &tensor,
                       std::optional<int> rank, int tag)
{
    check_address(order, lane, rank, tag);

    Staging staging;
    // The message may be shorter, and then the rest must stay.
    void *data = staging.place(tensor, tensor.scalar_type(), UPDATE);
    auto envelope = std::make_shared<plait_envelope>();
    auto work = lane.run(order, {tensor}, {tensor}, std::move(staging),
                         [=, bytes = tensor.nbytes()](const Posting &to) {
                             check(plait_recv(to.comm, data, bytes, PLAIT_UINT8,
                                              rank.value_or(PLAIT_ANY_RANK), tag, envelope.get(),
                                              to.request()));
                         });

    work->envelope = envelope;
    return work;
}

} // namespace plait
