// Refuses wrong arguments before anything is posted, so that the group goes on.
#pragma once

#include "lane.hpp"

namespace plait
{

template <typename Item> const Item &only(const Order &order, const std::vector<Item> &items)
{
    TORCH_CHECK(items.size() == 1, order.title, ": a rank passes one tensor or list, not ",
                items.size());
    return items[0];
}

inline void check_types(const Order &order, const at::Tensor &model, const Tensors &others)
{
    for (const at::Tensor &each : others)
        TORCH_CHECK(each.scalar_type() == model.scalar_type(), order.title, ": tensors of ",
                    model.scalar_type(), " and ", each.scalar_type(), " are mixed");
}

inline void check_list(const Order &order, Lane &lane, const Tensors &list)
{
    int size = plait_size(lane.comm());

    TORCH_CHECK(std::ssize(list) == size, order.title, ": the list has ", list.size(),
                " tensors, but the group has ", size, " ranks");
}

// The blocks must be one for each rank, with this rank's like its single tensor.
inline void check_blocks(const Order &order, Lane &lane, const Tensors &blocks,
                         const at::Tensor &own)
{
    check_list(order, lane, blocks);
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

inline void check_rank(const Order &order, Lane &lane, const char *role, int64_t rank)
{
    int size = plait_size(lane.comm());

    TORCH_CHECK(rank >= 0 && rank < size, order.title, ": the ", role, " is ", rank,
                ", but the group has ranks 0 to ", size - 1);
}

inline bool is_root(const Order &order, Lane &lane, int64_t root)
{
    check_rank(order, lane, "root", root);
    return root == plait_rank(lane.comm());
}

} // namespace plait
