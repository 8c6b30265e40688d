#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "executor/form.hpp"
#include "executor/warp.hpp"

/// The arithmetic of tensor cores, for a warp and for a warpgroup.
///
/// Four neighbouring lanes share a row of A and of the accumulator, so a register holds parts of eight rows. A lane has
/// two neighbouring columns of each eight of the accumulator. All but doubles are multiplied as floats, in which each
/// product is exact.
namespace warpstack::executor {

/// What the elements of A or B are.
class MatrixElement {
 public:
  /// Takes its modifier, if it has one.
  MatrixElement(Form& form, const MatrixElement* otherwise);

  [[nodiscard]] int bits() const;
  /// With `.XOR`, a bit counts as 1 or -1, and the sum tells how many differed.
  [[nodiscard]] bool is_sign() const { return kind_ == Kind::sign; }
  [[nodiscard]] int per_word() const { return 32 / bits(); }
  /// The n-th element of each lane's word.
  [[nodiscard]] Lanes<float> unpack(const Row& words, int n) const;

 private:
  enum class Kind : std::uint8_t {
    half,
    bfloat,
    tensor_float,
    byte_e4m3,
    byte_e5m2,
    unsigned_byte,
    signed_byte,
    bit,
    sign,
    unsigned_nibble,
    signed_nibble,
    byte_e2m3,
    byte_e3m2,
    byte_e2m1,
    nibble_e2m1
  };

  Kind kind_ = Kind::half;
};

/// Up to 16 rows of A. Each row of lanes holds one column of eight rows, with each value four times.
struct MatrixA {
  /// `given` are the registers of PTX's layout.
  void unpack(const Row* given, const MatrixElement& type, int m, int k, bool negates);

  std::vector<Lanes<float>> columns;
};

/// B, with the columns of each eight in the order 0, 2, 4, 6, 1, 3, 5, 7.
struct MatrixB {
  void resize(int k, int n) { values.resize(std::size_t{8} * k * (n / 8)); }
  /// `given` are the registers that would hold these eight columns in PTX's layout.
  void unpack(const Row* given, const MatrixElement& type, int k, int block);

  /// By block of eight columns, then by k.
  std::vector<float> values;
};

/// Each of the host's threads has its own.
struct MatrixScratch {
  MatrixA a;
  MatrixB b;
};
MatrixScratch& matrix_scratch();

/// The modifiers that all MMAs have.
struct MatrixProduct {
  enum class Accumulator : std::uint8_t { floats, halves, integers };

  explicit MatrixProduct(Form& form);

  /// Of a warp's 16 or 8 rows.
  [[nodiscard]] int accumulator_rows() const {
    return m * shape.n / warp_size / (accumulator == Accumulator::halves ? 2 : 1);
  }
  [[nodiscard]] int a_rows() const { return m * shape.k / warp_size / a_type.per_word(); }
  /// d = a × b + c. Without `c`, it adds nothing.
  void multiply(Warp& warp, const MatrixA& a, const MatrixB& b, const Row* c, Result d) const;

  isa::MatrixShape shape;
  int m;
  Accumulator accumulator;
  MatrixElement a_type;
  MatrixElement b_type;
  bool saturates;
};

}  // namespace warpstack::executor
