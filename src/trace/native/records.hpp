#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "trace/device.hpp"
#include "trace/kernel.hpp"
#include "trace/native/format.hpp"

namespace warpstack::trace::native {

/// What a launch executed. Launches that did the same share one.
struct KernelBody {
  PieceRef code = no_piece;
  /// By site; see address_codec.hpp.
  std::vector<Address> anchors;
  std::vector<PieceRef> cta_groups;
  std::vector<Flag> flags;
};

struct StoredCommand {
  Command command;
  /// For a kernel, its KernelBody.
  PieceRef body = no_piece;
};

/// Facts about the whole trace, stored as they become known.
struct Notes {
  std::vector<Device> devices;
  std::vector<std::string> warnings;
  std::vector<Group> groups;
};

/// `Record` is StoredCommand, KernelBody, Code or Notes.
template <class Record>
std::string encode_record(const Record& record);
/// Throws Malformed.
template <class Record>
Record decode_record(std::string_view bytes);

}  // namespace warpstack::trace::native
