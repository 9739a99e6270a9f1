// torch's collectives and messages as plait's. Each function checks and places the tensors, and
// says what to post.
#pragma once

#include "elements.hpp"
#include "lane.hpp"

namespace plait
{

using Started = c10::intrusive_ptr<c10d::Work>;
constexpr Staging::Use READ = Staging::READ, WRITE = Staging::WRITE, UPDATE = Staging::UPDATE;

inline void check_types(const Order &order, const at::Tensor &model, const Tensors &others)
{
    for (const at::Tensor &each : others)
        TORCH_CHECK(each.scalar_type() == model.scalar_type(), order.title, ": tensors of ",
                    model.scalar_type(), " and ", each.scalar_type(), " are mixed");
}

// The blocks must be one for each rank, with this rank's like its single tensor.
inline void check_blocks(const Order &order, Lane &lane, const Tensors &blocks,
                         const at::Tensor &own)
{
    size_t size = plait_size(lane.comm());

    TORCH_CHECK(blocks.size() == size, order.title, ": the list has ", blocks.size(),
                " tensors, but the group has ", size, " ranks");
    check_types(order, own, blocks);

    int64_t listed = blocks[plait_rank(lane.comm())].numel();
    TORCH_CHECK(listed == own.numel(), order.title, ": this rank's tensor has ", own.numel(),
                " elements, but its place in the list has ", listed);
}

inline void check_whole(const Order &order, Lane &lane, const at::Tensor &whole,
                        const at::Tensor &own)
{
    int size = plait_size(lane.comm());

    check_types(order, own, {whole});
    TORCH_CHECK(whole.numel() == own.numel() * size, order.title, ": ", size, " ranks with ",
                own.numel(), " elements each need a tensor of ", own.numel() * size, ", not ",
                whole.numel());
}

inline bool is_root(const Order &order, Lane &lane, int64_t root)
{
    int size = plait_size(lane.comm());

    TORCH_CHECK(root >= 0 && root < size, order.title, ": the root is ", root,
                ", but the group has ranks 0 to ", size - 1);
    return root == plait_rank(lane.comm());
}

inline bool are_even(const std::vector<size_t> &counts)
{
    return std::equal(counts.begin() + 1, counts.end(), counts.begin());
}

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

// ---- A list with a tensor for each rank ----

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
    TORCH_CHECK(std::ssize(inputs) == plait_size(lane.comm()), order.title, ": the list has ",
                inputs.size(), " tensors, but the group has ", plait_size(lane.comm()), " ranks");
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

// ---- Messages, which are bytes, as under Gloo ----

inline void check_address(const Order &order, Lane &lane, std::optional<int> rank, int tag)
{
    int size = plait_size(lane.comm());

    TORCH_CHECK(!rank || (*rank >= 0 && *rank < size), order.title, ": the rank is ", *rank,
                ", but the group has ranks 0 to ", size - 1);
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
