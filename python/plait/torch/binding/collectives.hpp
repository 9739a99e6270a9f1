// torch's collectives on whole tensors as plait's. Each function checks and places the tensors, and
// says what to post.
#pragma once

#include "checks.hpp"
#include "elements.hpp"

namespace plait
{

// A coalesced call has several.
struct Part {
    const void *send;
    void *recv;
    size_t count;
    Elements elements;
};
using Parts = c10::SmallVector<Part, 1>;

// What is listed twice would be summed twice.
inline bool are_apart(Parts parts)
{
    const char *reached = nullptr;

    std::ranges::sort(parts, {}, &Part::recv);
    for (const Part &it : parts) {
        if (it.count == 0)
            continue;
        if (std::less<const void *>()(it.recv, reached))
            return false;
        reached = static_cast<char *>(it.recv) + it.count * plait_dtype_size(it.elements.dtype);
    }
    return true;
}

// ---- One tensor a rank ----

inline Part place_reduction(Staging &staging, const at::Tensor &tensor, const c10d::ReduceOp &op,
                            bool gets_result)
{
    Elements elements = reduced(tensor, op);
    at::Tensor own = contribution(tensor, op);
    bool in_place = gets_result && own.is_same(tensor);
    void *send = staging.place(own, elements.staged, in_place ? UPDATE : READ);
    void *recv = in_place      ? send
                 : gets_result ? staging.place(tensor, elements.staged, WRITE)
                               : nullptr;

    return {send, recv, elements.count(tensor), elements};
}

inline Started allreduce(Lane &lane, const Order &order, const Tensors &tensors,
                         const c10d::ReduceOp &op)
{
    Staging staging;
    Parts parts;

    for (const at::Tensor &each : tensors)
        parts.push_back(place_reduction(staging, each, op, true));
    TORCH_CHECK(are_apart(parts), order.title, ": two of the tensors share memory");
    return lane.run(order, tensors, tensors, std::move(staging), [parts](const Posting &to) {
        for (const Part &it : parts)
            check(plait_allreduce(to.comm, it.send, it.recv, it.count, it.elements.dtype,
                                  it.elements.op, to.request()));
    });
}

inline Started reduce(Lane &lane, const Order &order, const at::Tensor &tensor,
                      const c10d::ReduceOp &op, int64_t root)
{
    Staging staging;
    Part it = place_reduction(staging, tensor, op, is_root(order, lane, root));

    return lane.run(order, {tensor}, {tensor}, std::move(staging), [=](const Posting &to) {
        check(plait_reduce(to.comm, it.send, it.recv, it.count, it.elements.dtype, it.elements.op,
                           static_cast<int>(root), to.request()));
    });
}

inline Started broadcast(Lane &lane, const Order &order, const at::Tensor &tensor, int64_t root)
{
    Staging staging;
    Elements elements = moved(tensor);
    void *data = staging.place(tensor, elements.staged, is_root(order, lane, root) ? READ : WRITE);
    size_t count = elements.count(tensor);

    return lane.run(order, {tensor}, {tensor}, std::move(staging), [=](const Posting &to) {
        check(plait_broadcast(to.comm, data, data, count, elements.dtype, static_cast<int>(root),
                              to.request()));
    });
}

// As under Gloo, it ends only after the group's earlier collectives.
inline Started barrier(Lane &lane, Order order)
{
    Staging staging;
    std::vector<std::shared_ptr<Call>> earlier = lane.unfinished();

    order.delivery_blocks = !earlier.empty();
    staging.afterwards = [earlier = std::move(earlier)] {
        for (const std::shared_ptr<Call> &each : earlier) {
            each->await(Clock::time_point::max());
            if (each->failure() && !each->refusal())
                std::rethrow_exception(each->failure());
        }
    };
    return lane.run(order, {}, {}, std::move(staging),
                    [](const Posting &to) { check(plait_barrier(to.comm, to.request())); });
}

// ---- A tensor that holds a block for each rank ----

inline Part place_gathering(Staging &staging, const Order &order, Lane &lane,
                            const at::Tensor &whole, const at::Tensor &own)
{
    check_whole(order, lane, whole, own);

    Elements elements = moved(own);
    bool astray =
        Staging::overlap(whole, own) &&
        Staging::start(own) != Staging::start(whole) + plait_rank(lane.comm()) * own.nbytes();
    void *send = astray ? staging.place_together({own}, elements.staged, READ)
                        : staging.place(own, elements.staged, READ);

    return {send, staging.place(whole, elements.staged, WRITE), elements.count(own), elements};
}

inline Started allgather_wholes(Lane &lane, const Order &order, const Tensors &outputs,
                                const Tensors &inputs)
{
    Staging staging;
    Parts parts;

    TORCH_CHECK(outputs.size() == inputs.size(), order.title, ": each input needs one output");
    for (size_t i = 0; i < inputs.size(); i++)
        parts.push_back(place_gathering(staging, order, lane, outputs[i], inputs[i]));
    return lane.run(order, inputs, outputs, std::move(staging), [parts](const Posting &to) {
        for (const Part &it : parts)
            check(plait_allgather(to.comm, it.send, it.recv, it.count, it.elements.dtype,
                                  to.request()));
    });
}

inline Started gather_whole(Lane &lane, const Order &order, const at::Tensor &output,
                            const at::Tensor &input, int64_t root)
{
    Staging staging;
    Elements elements = moved(input);
    Part it = is_root(order, lane, root) ? place_gathering(staging, order, lane, output, input)
                                         : Part{staging.place(input, elements.staged, READ),
                                                nullptr, elements.count(input), elements};

    return lane.run(order, {input}, {output}, std::move(staging), [=](const Posting &to) {
        check(plait_gather(to.comm, it.send, it.recv, it.count, elements.dtype,
                           static_cast<int>(root), to.request()));
    });
}

inline Started reduce_scatter_wholes(Lane &lane, const Order &order, const Tensors &outputs,
                                     const Tensors &inputs, const c10d::ReduceOp &op)
{
    Staging staging;
    Parts parts;

    TORCH_CHECK(outputs.size() == inputs.size(), order.title, ": each input needs one output");
    for (size_t i = 0; i < inputs.size(); i++) {
        check_whole(order, lane, inputs[i], outputs[i]);

        Elements elements = reduced(inputs[i], op);
        void *send = staging.place(contribution(inputs[i], op), elements.staged, READ);
        // In place, plait could write to the other ranks' blocks too.
        void *recv = Staging::overlap(inputs[i], outputs[i])
                         ? staging.place_together({outputs[i]}, elements.staged, WRITE)
                         : staging.place(outputs[i], elements.staged, WRITE);

        parts.push_back({send, recv, elements.count(outputs[i]), elements});
    }
    return lane.run(order, inputs, outputs, std::move(staging), [parts](const Posting &to) {
        for (const Part &it : parts)
            check(plait_reduce_scatter(to.comm, it.send, it.recv, it.count, it.elements.dtype,
                                       it.elements.op, to.request()));
    });
}

// The splits are numbers of rows. None at all means even ones.
inline std::vector<size_t> split_counts(const Order &order, int size, const at::Tensor &tensor,
                                        const std::vector<int64_t> &splits)
{
    int64_t rows = tensor.dim() ? tensor.size(0) : 1;
    std::vector<int64_t> shares = splits.empty() ? std::vector<int64_t>(size, rows / size) : splits;
    std::vector<size_t> counts;

    TORCH_CHECK(std::ssize(shares) == size && std::reduce(shares.begin(), shares.end()) == rows &&
                    std::ranges::min(shares) >= 0 && std::ranges::max(shares) <= rows,
                order.title, ": ", rows, " rows cannot be split among ", size, " ranks as ",
                at::IntArrayRef(shares));
    counts.reserve(size);
    for (int64_t share : shares)
        counts.push_back(rows ? moved(tensor).count(tensor) / rows * share : 0);
    return counts;
}

inline Started alltoall_whole(Lane &lane, const Order &order, const at::Tensor &output,
                              const at::Tensor &input, const std::vector<int64_t> &output_splits,
                              const std::vector<int64_t> &input_splits)
{
    check_types(order, input, {output});

    Staging staging;
    Elements elements = moved(input);
    auto send_counts = split_counts(order, plait_size(lane.comm()), input, input_splits);
    auto recv_counts = split_counts(order, plait_size(lane.comm()), output, output_splits);
    void *send = Staging::overlap(input, output)
                     ? staging.place_together({input}, elements.staged, READ)
                     : staging.place(input, elements.staged, READ);
    void *recv = staging.place(output, elements.staged, WRITE);

    // Another rank's splits may be uneven although these are not.
    return lane.run(order, {input}, {output}, std::move(staging), [=](const Posting &to) {
        check(plait_alltoallv(to.comm, send, recv, send_counts.data(), nullptr, recv_counts.data(),
                              nullptr, elements.dtype, to.request()));
    });
}

} // namespace plait
