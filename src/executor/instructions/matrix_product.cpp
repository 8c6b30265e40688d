#include "executor/instructions/matrix_product.hpp"

#include "executor/instructions/narrow_lanes.hpp"

namespace warpstack::executor {
namespace {

using Sums = std::array<Lanes<float>, 2>;

/// Gives each lane the value of the n-th of its four.
template <int n>
HWY_INLINE Lanes<float> from_neighbour(const Lanes<float>& values) {
  return Lanes<float>::from_vectors([&](int lane) { return simd::Broadcast<n>(values.vector(lane)); });
}

/// Adds the products for eight rows and eight columns: those of each lane's first column, and of its second.
HWY_INLINE void add_products(Sums& sums, const Lanes<float>* a, const float* b, int depth) {
  constexpr int vectors = warp_size / Lanes<float>::step;
  constexpr auto tag = Lanes<float>::tag;
  simd::Vec<decltype(tag)> first[vectors];
  simd::Vec<decltype(tag)> second[vectors];
  Lanes<float>::for_each_vector([&](int lane) {
    first[lane / Lanes<float>::step] = sums[0].vector(lane);
    second[lane / Lanes<float>::step] = sums[1].vector(lane);
  });
  for (int k = 0; k < depth; ++k, b += 8) {
    const auto even = simd::LoadDup128(tag, b);
    const auto odd = simd::LoadDup128(tag, b + 4);
    Lanes<float>::for_each_vector([&](int lane) {
      const int n = lane / Lanes<float>::step;
      first[n] = simd::MulAdd(a[k].vector(lane), even, first[n]);
      second[n] = simd::MulAdd(a[k].vector(lane), odd, second[n]);
    });
  }
  Lanes<float>::for_each_vector([&](int lane) {
    sums[0].set_vector(lane, first[lane / Lanes<float>::step]);
    sums[1].set_vector(lane, second[lane / Lanes<float>::step]);
  });
}

MatrixProduct::Accumulator take_accumulator(Form& form) {
  using enum MatrixProduct::Accumulator;
  if (form.opcode().is(isa::Op::IMMA, isa::Op::IGMMA, isa::Op::BMMA, isa::Op::BGMMA)) return integers;
  return form.require_one_of({"F32", "F16"}) == 0 ? floats : halves;
}

}  // namespace

MatrixElement::MatrixElement(Form& form, const MatrixElement* otherwise) {
  const std::optional<int> named = form.take_one_of(
      {"F16", "BF16", "TF32", "E4M3", "E5M2", "U8", "S8", "AND", "XOR", "U4", "S4", "E2M3", "E3M2", "E2M1"});
  kind_ = named ? static_cast<Kind>(*named) : (otherwise == nullptr ? Kind::half : otherwise->kind_);
  if (kind_ == Kind::byte_e2m1 && form.opcode().is(isa::Op::OMMA)) kind_ = Kind::nibble_e2m1;
}

int MatrixElement::bits() const {
  return std::array{16, 16, 32, 8, 8, 8, 8, 1, 1, 4, 4, 8, 8, 8, 4}.at(static_cast<std::size_t>(kind_));
}

Lanes<float> MatrixElement::unpack(const Row& words, int n) const {
  const Row codes = words >> n * bits();
  const auto whole = [](const Lanes<std::int32_t>& all) {
    return per_lane([](std::int32_t x) { return static_cast<float>(x); }, all);
  };
  switch (kind_) {
    case Kind::half:
      return widened<f16>(codes);
    case Kind::bfloat:
      return (codes << 16).as<float>();
    case Kind::tensor_float:
      return (codes & 0xffffe000).as<float>();
    case Kind::byte_e4m3:
      return widened<e4m3>(codes);
    case Kind::byte_e5m2:
      return widened<e5m2>(codes);
    case Kind::byte_e2m3:
      return widened<e2m3>(codes);
    case Kind::byte_e3m2:
      return widened<e3m2>(codes);
    case Kind::byte_e2m1:
      return widened<e2m1>(codes >> 2);
    case Kind::nibble_e2m1:
      return widened<e2m1>(codes);
    case Kind::sign:
      return (codes << 31 | std::bit_cast<std::uint32_t>(1.F)).as<float>();
    case Kind::signed_byte:
    case Kind::signed_nibble:
      return whole((codes << (32 - bits())).as<std::int32_t>() >> (32 - bits()));
    default:
      return whole((codes & ((1U << bits()) - 1)).as<std::int32_t>());
  }
}

/// A register holds 4 × `per_word` columns of eight rows. The lower eight rows of those columns come next.
void MatrixA::unpack(const Row* given, const MatrixElement& type, int m, int k, bool negates) {
  const int halves = m / 8;
  const int per_word = type.per_word();
  columns.resize(std::size_t{1} * halves * k);
  for (int reg = 0; reg < halves * k / (4 * per_word); ++reg) {
    for (int n = 0; n < per_word; ++n) {
      const Lanes<float> values =
          (type.unpack(given[reg], n).as<std::uint32_t>() ^ (negates ? float_sign : 0)).as<float>();
      Lanes<float>* const first = &columns[reg % halves * k + reg / halves * 4 * per_word + n];
      first[0] = from_neighbour<0>(values);
      first[per_word] = from_neighbour<1>(values);
      first[2 * std::ptrdiff_t{per_word}] = from_neighbour<2>(values);
      first[3 * std::ptrdiff_t{per_word}] = from_neighbour<3>(values);
    }
  }
}

/// Here four neighbouring lanes share a column.
void MatrixB::unpack(const Row* given, const MatrixElement& type, int k, int block) {
  const int per_word = type.per_word();
  for (int reg = 0; reg < k / (4 * per_word); ++reg) {
    // With the columns in their new order, one of each four lanes makes a row of B.
    std::array<std::uint32_t, warp_size> ordered;
    for (int column = 0; column < 8; ++column) {
      for (int part = 0; part < 4; ++part)
        ordered[8 * part + column % 2 * 4 + column / 2] = given[reg][4 * column + part];
    }
    for (int n = 0; n < per_word; ++n) {
      const Lanes<float> unpacked = type.unpack(Row::load(ordered.data()), n);
      for (int part = 0; part < 4; ++part) {
        std::copy_n(&unpacked[8 * part], 8, &values[std::size_t{8} * (block * k + (4 * reg + part) * per_word + n)]);
      }
    }
  }
}

MatrixScratch& matrix_scratch() {
  thread_local MatrixScratch scratch;
  return scratch;
}

MatrixProduct::MatrixProduct(Form& form)
    : shape(form.opcode().matrix_shape()),
      m(std::min(shape.m, 16)),
      accumulator(take_accumulator(form)),
      a_type(form, nullptr),
      b_type(form, &a_type),
      saturates(form.take("SAT")) {
  form.allow_shape();
  form.allow({"POPC"});
  const bool has_layout = m % 8 == 0 && shape.n % 8 == 0 && shape.k % (4 * a_type.per_word()) == 0;
  if (!has_layout || a_type.bits() != b_type.bits()) throw UnknownForm("its shape");
}

void MatrixProduct::multiply(Warp& warp, const MatrixA& a, const MatrixB& b, const Row* c, Result d) const {
  const int halves = m / 8;
  for (int tile = 0; tile < shape.n / 8 * halves; ++tile) {
    Sums sums{0.F, 0.F};
    if (c != nullptr && accumulator == Accumulator::floats)
      sums = {c[2 * std::ptrdiff_t{tile}].as<float>(), c[2 * tile + 1].as<float>()};
    if (c != nullptr && accumulator == Accumulator::halves) sums = {widened<f16>(c[tile]), widened<f16>(c[tile] >> 16)};
    add_products(sums, &a.columns[std::size_t{1} * (tile % halves) * shape.k],
                 &b.values[std::size_t{8} * (tile / halves) * shape.k], shape.k);

    if (accumulator == Accumulator::halves) {
      warp.write(d.plus_rows(tile), all_lanes, narrowed<f16>(sums[0]) | narrowed<f16>(sums[1]) << 16);
      continue;
    }
    for (Lanes<float>& sum : std::span(sums).first(a_type.is_sign() ? 2 : 0))
      sum = (Lanes<float>(static_cast<float>(shape.k)) - sum) * 0.5F;
    const auto add = [&](float sum, std::int32_t earlier) {
      const std::int64_t total = static_cast<std::int32_t>(sum) + std::int64_t{earlier};
      return static_cast<std::int32_t>(saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX) : total);
    };
    for (int n = 0; n < 2; ++n) {
      const Result to = d.plus_rows(2 * tile + n);
      if (accumulator == Accumulator::floats)
        warp.write(to, all_lanes, per_lane([](float x) { return canonical(x); }, sums[n]));
      if (accumulator == Accumulator::integers) {
        warp.write(to, all_lanes, per_lane(add, sums[n], c == nullptr ? 0 : c[2 * tile + n].as<std::int32_t>()));
      }
    }
  }
}

}  // namespace warpstack::executor
