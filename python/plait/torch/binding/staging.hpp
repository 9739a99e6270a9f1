// Gives plait contiguous host memory for one call's tensors, and keeps them alive.
//
// A tensor that is such memory already is used as it is. Any other is copied: from an accelerator
// through pinned memory, on a side stream that first waits for the caller's. One thread at a time.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include <ATen/ATen.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/Event.h>
#include <c10/core/StreamGuard.h>

namespace plait
{

using Tensors = std::vector<at::Tensor>;

// What plait does with a tensor.
enum Access {
    READ = 1,
    WRITE = 2,
    UPDATE = READ | WRITE
};

class Staging
{
  public:
    // If set, it runs when the results are delivered, for what is more than a copy.
    std::function<void()> afterwards;

    void *place(const at::Tensor &tensor, at::ScalarType type, Access access)
    {
        if (!is_plain(tensor) || tensor.scalar_type() != type)
            return place_together({tensor}, type, access);
        held.push_back(tensor);
        return access & WRITE ? tensor.mutable_data_ptr()
                              : const_cast<void *>(tensor.const_data_ptr());
    }

    // One after the other, and always in a copy.
    void *place_together(const Tensors &tensors, at::ScalarType type, Access access)
    {
        int64_t total = 0, offset = 0;

        for (const at::Tensor &each : tensors) {
            admit(each, access);
            total += each.numel();
        }

        Scope scope(side);
        at::Tensor flat = at::empty({total}, at::dtype(type).pinned_memory(side.has_value()));
        for (const at::Tensor &each : tensors) {
            at::Tensor copy = flat.narrow(0, offset, each.numel()).view(each.sizes());

            if (access & READ)
                copy.copy_(each, /*non_blocking=*/true);
            if (access & WRITE)
                returning.emplace_back(each, copy);
            held.push_back(each);
            offset += each.numel();
        }
        held.push_back(flat);
        if (side)
            mark().record(*side);
        return flat.mutable_data_ptr();
    }

    // The accelerator that has tensors of the call, if any.
    std::optional<at::Device> device() const
    {
        return side ? std::optional(side->device()) : std::nullopt;
    }

    // Until it returns, the accelerator may still be writing the inputs or reading the outputs.
    void await_device()
    {
        if (side)
            mark().synchronize();
    }

    // When it returns, every stream sees the results.
    void deliver()
    {
        if (returning.empty() && !afterwards)
            return;

        Scope scope(side);
        for (auto &[tensor, copy] : returning)
            tensor.copy_(copy, /*non_blocking=*/true);
        if (afterwards)
            afterwards();
        if (side)
            mark().record(*side);
        await_device();
    }

    static bool overlap(const at::Tensor &one, const at::Tensor &other)
    {
        return is_plain(one) && is_plain(other) && start(one) < start(other) + other.nbytes() &&
               start(other) < start(one) + one.nbytes();
    }

    static uintptr_t start(const at::Tensor &tensor)
    {
        return reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
    }

  private:
    // Like plait's own writes, the copies are hidden from autograd and from inference mode.
    struct Scope {
        at::AutoDispatchBelowADInplaceOrView unseen;
        c10::OptionalStreamGuard stream;

        explicit Scope(std::optional<c10::Stream> on) : stream(on)
        {
        }
    };

    Tensors held;
    std::vector<std::pair<at::Tensor, at::Tensor>> returning;
    std::optional<c10::Stream> side;
    std::optional<c10::Event> copied;

    c10::Event &mark()
    {
        return copied ? *copied : copied.emplace(side->device_type());
    }

    static bool is_plain(const at::Tensor &tensor)
    {
        return tensor.is_cpu() && tensor.layout() == at::kStrided && !tensor.is_nested() &&
               !tensor.is_quantized() && tensor.is_contiguous() && !tensor.is_conj() &&
               !tensor.is_neg();
    }

    void admit(const at::Tensor &tensor, Access access)
    {
        TORCH_CHECK(tensor.layout() == at::kStrided && !tensor.is_nested() &&
                        !tensor.is_quantized(),
                    "plait: this call takes ordinary dense tensors, not ", tensor.toString());
        TORCH_CHECK(!(access & WRITE) || at::has_internal_overlap(tensor) != at::MemOverlap::Yes,
                    "plait: elements of an output share their memory, as after expand(); clone it");
        if (tensor.is_cpu())
            return;

        c10::impl::VirtualGuardImpl accelerator(tensor.device().type());
        c10::Event called(tensor.device().type());

        if (!side)
            side = accelerator.getStreamFromGlobalPool(tensor.device(), /*isHighPriority=*/true);
        TORCH_CHECK(side->device() == tensor.device(), "plait: one call has tensors on ",
                    side->device(), " and on ", tensor.device());
        called.record(accelerator.getStream(tensor.device()));
        called.block(*side);
    }
};

} // namespace plait
