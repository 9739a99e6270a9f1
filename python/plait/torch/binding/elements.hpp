// What torch's types and reductions are to plait.
#pragma once

#include <optional>
#include <vector>

#include <ATen/ATen.h>
#include <plait/plait.h>
#include <torch/csrc/distributed/c10d/Types.hpp>

namespace plait
{

struct Elements {
    at::ScalarType staged; // the type of the memory that plait is given
    plait_dtype dtype;
    plait_op op = PLAIT_SUM;

    // How many of plait's elements the tensor makes.
    size_t count(const at::Tensor &tensor) const
    {
        return tensor.numel() * (c10::elementSize(staged) / plait_dtype_size(dtype));
    }

    std::vector<size_t> counts(const std::vector<at::Tensor> &tensors) const
    {
        std::vector<size_t> all;

        all.reserve(tensors.size());
        for (const at::Tensor &each : tensors)
            all.push_back(count(each));
        return all;
    }
};

inline std::optional<plait_dtype> native_dtype(at::ScalarType type)
{
    static constexpr std::pair<at::ScalarType, plait_dtype> PAIRS[] = {
        {at::kFloat, PLAIT_FLOAT32},  {at::kBFloat16, PLAIT_BFLOAT16}, {at::kHalf, PLAIT_FLOAT16},
        {at::kDouble, PLAIT_FLOAT64}, {at::kLong, PLAIT_INT64},        {at::kInt, PLAIT_INT32},
        {at::kShort, PLAIT_INT16},    {at::kChar, PLAIT_INT8},         {at::kByte, PLAIT_UINT8},
        {at::kUInt16, PLAIT_UINT16},  {at::kUInt32, PLAIT_UINT32},     {at::kUInt64, PLAIT_UINT64},
    };
    at::ScalarType part = at::isComplexType(type) ? c10::toRealValueType(type) : type;

    for (auto [theirs, ours] : PAIRS) {
        if (theirs == part)
            return ours;
    }
    return std::nullopt;
}

// Any type can be moved, as bytes if need be. Where plait knows it, it can tell that ranks differ.
inline Elements moved(const at::Tensor &tensor)
{
    return {tensor.scalar_type(), native_dtype(tensor.scalar_type()).value_or(PLAIT_UINT8)};
}

inline Elements reduced(const at::Tensor &tensor, c10d::ReduceOp::RedOpType wanted)
{
    enum Kind {
        INTEGER = 1,
        REAL = 2,
        COMPLEX = 4,
        BOOL = 8
    };
    struct Meaning {
        const char *name;
        int kinds;
        plait_op op, on_bool;
    };
    // In the order of torch's numbers. A sum of bools is their "or", as in torch's own addition.
    static constexpr Meaning MEANINGS[] = {
        {"SUM", INTEGER | REAL | COMPLEX | BOOL, PLAIT_SUM, PLAIT_LOR},
        {"AVG", INTEGER | REAL | COMPLEX, PLAIT_AVG, PLAIT_AVG},
        {"PRODUCT", INTEGER | REAL | BOOL, PLAIT_PROD, PLAIT_LAND},
        {"MIN", INTEGER | REAL | BOOL, PLAIT_MIN, PLAIT_LAND},
        {"MAX", INTEGER | REAL | BOOL, PLAIT_MAX, PLAIT_LOR},
        {"BAND", INTEGER | BOOL, PLAIT_BAND, PLAIT_LAND},
        {"BOR", INTEGER | BOOL, PLAIT_BOR, PLAIT_LOR},
        {"BXOR", INTEGER | BOOL, PLAIT_BXOR, PLAIT_LXOR},
        {"PREMUL_SUM", REAL | COMPLEX, PLAIT_SUM, PLAIT_SUM},
    };
    static_assert(c10d::ReduceOp::AVG == 1 && c10d::ReduceOp::MIN == 3 &&
                  c10d::ReduceOp::BAND == 5 && c10d::ReduceOp::PREMUL_SUM == 8);
    TORCH_CHECK(wanted < std::size(MEANINGS), "plait: there is no reduction number ", +wanted);

    const Meaning &meaning = MEANINGS[wanted];
    at::ScalarType type = tensor.scalar_type();
    Kind kind = type == at::kBool          ? BOOL
                : at::isComplexType(type)  ? COMPLEX
                : at::isFloatingType(type) ? REAL
                                           : INTEGER;
    TORCH_CHECK(meaning.kinds & kind, "plait: Cannot use ReduceOp.", meaning.name, " with ", type,
                " tensors");
    if (kind == BOOL)
        return {type, PLAIT_UINT8, meaning.on_bool};
    // Partial sums of so few bits would be worthless, so they are rounded once, at the end.
    if (at::isFloat8Type(type))
        return {at::kFloat, PLAIT_FLOAT32, meaning.op};

    std::optional<plait_dtype> dtype = native_dtype(type);
    TORCH_CHECK(dtype, "plait: ", type, " tensors can be moved, but not reduced");
    return {type, *dtype, meaning.op};
}

// What this rank gives to a reduction.
inline at::Tensor contribution(const at::Tensor &tensor, const c10d::ReduceOp &op)
{
    if (op.op_ != c10d::ReduceOp::PREMUL_SUM)
        return tensor;

    const auto *factor = dynamic_cast<c10d::NCCLPreMulSumSupplement *>(op.supplement_.get());
    TORCH_CHECK(factor, "plait: PREMUL_SUM has no factor");

    at::Tensor wide = tensor.detach().to(reduced(tensor, op).staged);
    return factor->tensor_factor.defined()
               ? wide * factor->tensor_factor.detach().reshape({}).to(tensor.device())
               : wide * factor->double_factor;
}

} // namespace plait
