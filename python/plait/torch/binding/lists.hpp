// torch's collectives on a list with a tensor for each rank. plait is given a copy of the list.
#pragma once

#include "collectives.hpp"

namespace plait
{

inline bool are_even(const std::vector<size_t> &counts)
{
    return std::equal(counts.begin() + 1, counts.end(), counts.begin());
}

// Each input has its own list.
inline Started allgather_lists(Lane &lane, const Order &order, const std::vector<Tensors> &lists,
                               const Tensors &inputs)
{
    Staging staging;
    std::vector<std::pair<Part, std::vector<size_t>>> parts;
    Tensors outputs;

    TORCH_CHECK(lists.size() == inputs.size(), order.title, ": each input needs one list");
    for (size_t i = 0; i < inputs.size(); i++) {
        check_blocks(order, lane, lists[i], inputs[i]);

        Elements elements = moved(inputs[i]);
        Part it{staging.place(inputs[i], elements.staged, READ),
                staging.place_together(lists[i], elements.staged, WRITE), elements.count(inputs[i]),
                elements};

        parts.emplace_back(it, elements.counts(lists[i]));
        outputs.insert(outputs.end(), lists[i].begin(), lists[i].end());
    }
    return lane.run(order, inputs, outputs, std::move(staging), [parts](const Posting &to) {
        for (const auto &[it, counts] : parts)
            check(are_even(counts) ? plait_allgather(to.comm, it.send, it.recv, it.count,
                                                     it.elements.dtype, to.request())
                                   : plait_allgatherv(to.comm, it.send, it.recv, counts.data(),
                                                      nullptr, it.elements.dtype, to.request()));
    });
}

inline Started reduce_scatter_list(Lane &lane, const Order &order, const at::Tensor &output,
                                   const Tensors &inputs, const c10d::ReduceOp &op)
{
    check_blocks(order, lane, inputs, output);

    Staging staging;
    Elements elements = reduced(output, op);
    std::vector<size_t> counts = elements.counts(inputs);
    Tensors own;

    for (const at::Tensor &each : inputs)
        own.push_back(contribution(each, op));

    void *send = staging.place_together(own, elements.staged, READ);
    void *recv = staging.place(output, elements.staged, WRITE);
    return lane.run(order, inputs, {output}, std::move(staging), [=](const Posting &to) {
        check(are_even(counts) ? plait_reduce_scatter(to.comm, send, recv, counts[0],
                                                      elements.dtype, elements.op, to.request())
                               : plait_reduce_scatterv(to.comm, send, recv, counts.data(), nullptr,
                                                       elements.dtype, elements.op, to.request()));
    });
}

// In these two, only the root has a list.
inline Started gather_list(Lane &lane, const Order &order, const Tensors &outputs,
                           const at::Tensor &input, int64_t root)
{
    if (is_root(order, lane, root))
        check_blocks(order, lane, outputs, input);

    Staging staging;
    Elements elements = moved(input);
    void *send = staging.place(input, elements.staged, READ);
    void *recv = staging.place_together(outputs, elements.staged, WRITE);

    return lane.run(
        order, {input}, outputs, std::move(staging),
        [=, count = elements.count(input), counts = elements.counts(outputs)](const Posting &to) {
            check(plait_gatherv(to.comm, send, recv, count, counts.data(), nullptr, elements.dtype,
                                static_cast<int>(root), to.request()));
        });
}

inline Started scatter_list(Lane &lane, const Order &order, const at::Tensor &output,
                            const Tensors &inputs, int64_t root)
{
    if (is_root(order, lane, root))
        check_blocks(order, lane, inputs, output);

    Staging staging;
    Elements elements = moved(output);
    void *send = staging.place_together(inputs, elements.staged, READ);
    void *recv = staging.place(output, elements.staged, WRITE);

    return lane.run(
        order, inputs, {output}, std::move(staging),
        [=, count = elements.count(output), counts = elements.counts(inputs)](const Posting &to) {
            check(plait_scatterv(to.comm, send, recv, counts.data(), nullptr, count, elements.dtype,
                                 static_cast<int>(root), to.request()));
        });
}

inline Started alltoall_lists(Lane &lane, const Order &order, const Tensors &outputs,
                              const Tensors &inputs)
{
    check_list(order, lane, inputs);
    check_types(order, inputs[0], inputs);
    check_blocks(order, lane, outputs, inputs[plait_rank(lane.comm())]);

    Staging staging;
    Elements elements = moved(inputs[0]);
    auto send_counts = elements.counts(inputs), recv_counts = elements.counts(outputs);
    void *send = staging.place_together(inputs, elements.staged, READ);
    void *recv = staging.place_together(outputs, elements.staged, WRITE);

    return lane.run(order, inputs, outputs, std::move(staging), [=](const Posting &to) {
        check(plait_alltoallv(to.comm, send, recv, send_counts.data(), nullptr, recv_counts.data(),
                              nullptr, elements.dtype, to.request()));
    });
}

} // namespace plait
