// All-reduce of a sparse tensor: every rank gathers all entries and adds them up in rank order.
#pragma once

#include <c10/util/hash.h>

#include "elements.hpp"
#include "lane.hpp"

namespace plait
{

class SparseSum
{
  public:
    static Started run(Lane &lane, Order order, const at::Tensor &tensor, const c10d::ReduceOp &op)
    {
        TORCH_CHECK(op.op_ == c10d::ReduceOp::SUM,
                    "plait: sparse tensors can be reduced only with ReduceOp.SUM");

        Staging staging;
        auto self = std::make_shared<SparseSum>(tensor, staging);

        staging.afterwards = [self] { self->add_up(); };
        order.posting_blocks = true;
        return lane.run(order, {tensor}, {tensor}, std::move(staging),
                        [self](const Posting &posting) { self->gather(posting); });
    }

    SparseSum(const at::Tensor &of, Staging &staging) : tensor(of), elements(moved(of))
    {
        at::Tensor own = tensor.detach().coalesce();

        entry_count = own._nnz();
        value_shape = own._values().sizes().vec();
        own_indices = staging.place(own._indices().t(), at::kLong, READ);
        own_values = staging.place(own._values(), elements.staged, READ);
    }

  private:
    at::Tensor tensor, indices, values;
    Elements elements;
    int64_t entry_count;
    std::vector<int64_t> value_shape;
    const void *own_indices, *own_values;

    std::vector<int64_t> learn_entry_counts(plait_comm *comm) const
    {
        struct Summary {
            int64_t entry_count;
            uint64_t shape;
        };
        Summary own{entry_count, c10::get_hash(tensor.sizes(), tensor.sparse_dim())};
        std::vector<Summary> all(plait_size(comm));
        std::vector<int64_t> counts;

        check(plait_allgather(comm, &own, all.data(), 2, PLAIT_INT64, nullptr));
        for (const Summary &each : all) {
            TORCH_CHECK_WITH(DistBackendError, each.shape == own.shape && each.entry_count >= 0,
                             "plait: the sparse tensor of rank ", counts.size(),
                             " in the group differs in shape from this rank's, ", tensor.sizes());
            counts.push_back(each.entry_count);
        }
        return counts;
    }

    void gather(const Posting &posting)
    {
        std::vector<int64_t> counts = learn_entry_counts(posting.comm);

        value_shape[0] = std::reduce(counts.begin(), counts.end());
        indices = at::empty({value_shape[0], tensor.sparse_dim()}, at::kLong);
        values = at::empty(value_shape, elements.staged);
        for (auto [own, all] : {std::pair(own_indices, indices), std::pair(own_values, values)}) {
            Elements part = moved(all);

            check(plait_allgatherv(posting.comm, own, all.mutable_data_ptr(),
                                   part.counts(all.split_with_sizes(counts)).data(), nullptr,
                                   part.dtype, posting.request()));
        }
    }

    // On the host, where the order of additions is the same for all ranks.
    void add_up()
    {
        at::Tensor all = at::_sparse_coo_tensor_unsafe(indices.t(), values, tensor.sizes(),
                                                       values.options().layout(at::kSparse));

        tensor.copy_(all.coalesce().to(tensor.device()));
    }
};

} // namespace plait
