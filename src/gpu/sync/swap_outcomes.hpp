#pragma once

#include <map>
#include <vector>

#include "base/bits.hpp"
#include "gpu/sync/messages.hpp"
#include "gpu/sync/racing_loops.hpp"

namespace warpstack::gpu {

/// Decides which lanes of one launch's compare-and-swaps fail: those whose word has changed since they read it.
///
/// SMs read this for themselves, which is safe because it changes only while none of them runs.
class SwapOutcomes {
 public:
  explicit SwapOutcomes(const RacingLoops& racing) : racing_(racing), failed_(racing.passages.size()) {}

  void decide(const SwapAttempt& attempt) {
    const RacingLoops::Passage& passage = racing_.passages[attempt.passage];
    const bool selects = racing_.loops[passage.loop].kind == RacingLoops::Kind::select;
    trace::LaneMask& failed = failed_[attempt.passage] = 0;
    std::size_t nth_active = 0;
    for (const int lane : SetBits(passage.lanes)) {
      const Address address = passage.addresses[nth_active++];
      if ((attempt.lanes >> lane & 1) == 0) continue;
      Word& word = words_[address];
      if (word.changed_at > attempt.read_at) {
        failed |= 1U << lane;
        continue;
      }
      // A trace holds no data. Of values in random order, the n-th is the best so far once in n times.
      ++word.swaps;
      if (!selects || hash_of(hash_of(word.swaps) + address % mib) % word.swaps == 0) word.changed_at = attempt.at;
    }
  }

  /// Of the passage's latest attempt.
  [[nodiscard]] trace::LaneMask failed(std::uint32_t passage) const { return failed_[passage]; }

  void serialize(auto& archive) { archive(failed_, words_); }

 private:
  struct Word {
    Cycle changed_at = 0;
    std::uint64_t swaps = 0;
  };

  const RacingLoops& racing_;
  std::vector<trace::LaneMask> failed_;
  std::map<Address, Word> words_;
};

}  // namespace warpstack::gpu
