#include "instrument/cuda/nccl.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "instrument/cuda/interceptor.hpp"
#include "instrument/host/detour.hpp"
#include "instrument/host/loaded_code.hpp"

namespace warpstack::instrument::nccl {
namespace {

using Kind = trace::Collective::Kind;
using Communicator = void*;
/// An `ncclResult_t`.
using Result = int;

bool has_worked(Result result) {
  constexpr Result in_progress = 7;
  return result == 0 || result == in_progress;
}

struct ElementType {
  std::string_view name;
  std::uint64_t bytes = 1;
};

/// In the order of `ncclDataType_t`.
constexpr std::array<ElementType, 12> element_types{{{"int8", 1},
                                                     {"uint8", 1},
                                                     {"int32", 4},
                                                     {"uint32", 4},
                                                     {"int64", 8},
                                                     {"uint64", 8},
                                                     {"float16", 2},
                                                     {"float32", 4},
                                                     {"float64", 8},
                                                     {"bfloat16", 2},
                                                     {"float8_e4m3fn", 1},
                                                     {"float8_e5m2", 1}}};

enum class Function : std::uint8_t {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,
  gather,
  scatter,
  send,
  receive,
};

/// Those of any of the functions.
struct Arguments {
  Function function = Function::all_reduce;
  Address source = 0;
  Address destination = 0;
  std::size_t count = 0;
  int type = 0;
  /// Or the peer.
  int root = 0;
  Communicator communicator = nullptr;
  std::uint64_t stream = 0;
};

trace::Collective collective_from(const Arguments& given, std::uint32_t member, std::uint32_t size) {
  const ElementType& type = element_types.at(given.type);
  const std::uint64_t share = given.count * type.bytes;
  const auto root = static_cast<std::uint32_t>(given.root);
  trace::Collective collective{.kind = Kind::send_receive, .member = member, .type = std::string(type.name)};
  const auto whole = [&](Kind kind, std::uint64_t bytes) {
    collective.kind = kind;
    collective.bytes = bytes;
    collective.source = given.source;
    collective.destination = given.destination;
    collective.root = root;
  };
  const auto with_root = [&](bool sends, Address buffer) {
    collective.messages.push_back({sends, root, buffer, share});
  };
  const auto root_with_all = [&](bool sends, Address buffer) {
    for (std::uint32_t peer = 0; member == root && peer < size; ++peer)
      collective.messages.push_back({sends, peer, buffer + peer * share, share});
  };

  using enum Function;
  const Function function = given.function;
  if (function == all_reduce) whole(Kind::all_reduce, share);
  if (function == all_gather) whole(Kind::all_gather, share * size);
  if (function == reduce_scatter) whole(Kind::reduce_scatter, share * size);
  if (function == all_to_all) whole(Kind::all_to_all, share * size);
  if (function == broadcast) whole(Kind::broadcast, share);
  if (function == reduce) whole(Kind::reduce, share);
  if (function == send || function == gather) with_root(true, given.source);
  if (function == receive || function == scatter) with_root(false, given.destination);
  if (function == gather) root_with_all(false, given.destination);
  if (function == scatter) root_with_all(true, given.source);
  return collective;
}

thread_local int calls_under_way = 0;
thread_local std::uint64_t hash_of_last_range = 0;

/// One copy of NCCL. A process may have several, when libraries bring their own.
class Library {
 public:
  /// Throws Failure if its symbols are gone.
  explicit Library(LoadedCode code) : code_(std::move(code)) {
    for (auto [name, query] : {std::pair("ncclCommCount", &size_of_),
                               {"ncclCommUserRank", &member_of_},
                               {"ncclCommCuDevice", &device_of_}}) {
      *query = reinterpret_cast<Query>(find(name));
      if (*query == nullptr) throw Failure("{} has no symbol {}", code_.file.string(), name);
    }
    int version = 0;
    if (void* const get_version = find("ncclGetVersion")) reinterpret_cast<Result (*)(int*)>(get_version)(&version);
    tells_hash_ = version >= 22500;

    // Where it is part of a larger file, only the names of its functions tell them from the program's.
    const bool stands_alone = code_.file.filename().string().starts_with("libnccl");
    if (stands_alone) own_code_.push_back(code_.whole);
    for (const auto& [name, span] : code_.functions) {
      if (name == "ncclMemAlloc" || name == "ncclMemFree") allocators_.push_back(span);
      if (!stands_alone && starts_work(name)) own_code_.push_back(span);
    }
  }

  [[nodiscard]] const LoadedCode& code() const { return code_; }
  /// Null if this version lacks it.
  [[nodiscard]] void* find(std::string_view name) const {
    const auto found = code_.functions.find(name);
    return found == code_.functions.end() ? nullptr : reinterpret_cast<void*>(found->second.first);
  }
  [[nodiscard]] bool owns(Address code) const { return any_holds(own_code_, code); }
  /// What these functions allocate is the program's.
  [[nodiscard]] bool allocates_at(Address code) const { return any_holds(allocators_, code); }

  Result enqueue(const Arguments& arguments, const auto& call_original) {
    Interceptor* const interceptor = Interceptor::of_process();
    std::optional<CollectiveCall> call = interceptor == nullptr ? std::nullopt : describe(arguments);
    if (call) interceptor->prepare_for(*call);
    const Result result = as_own_work(call_original);
    if (!call || !has_worked(result)) return result;
    call->collective.group = call->group.id = tells_hash_ ? hash_of_last_range : guess_id(*call, *interceptor);
    interceptor->add_collective(std::move(*call));
    return result;
  }

  static Result as_own_work(const auto& call) {
    ++calls_under_way;
    const Result result = call();
    --calls_under_way;
    return result;
  }

 private:
  using Query = Result (*)(Communicator, int*);

  static bool any_holds(const std::vector<CodeSpan>& spans, Address code) {
    return std::ranges::any_of(spans, [code](const CodeSpan& span) { return span.holds(code); });
  }

  /// Whether a function is one of those that manage communicators, or that NCCL's threads start in.
  static bool starts_work(std::string_view name) {
    name.remove_prefix(std::min(name.find_first_not_of("_ZL0123456789"), name.size()));
    return name.starts_with("ncclComm") || name.starts_with("ncclProxy") || name.starts_with("ncclAsyncJobMain");
  }

  /// Nothing if NCCL will refuse the call, or ignore it.
  [[nodiscard]] std::optional<CollectiveCall> describe(const Arguments& given) const {
    const bool is_message = given.function == Function::send || given.function == Function::receive;
    if (given.communicator == nullptr || (given.count == 0 && !is_message)) return std::nullopt;
    int size = 0;
    int member = 0;
    int device = 0;
    if (size_of_(given.communicator, &size) != 0 || member_of_(given.communicator, &member) != 0 ||
        device_of_(given.communicator, &device) != 0) {
      return std::nullopt;
    }
    if (static_cast<std::size_t>(given.type) >= element_types.size() || given.root < 0 || given.root >= size)
      return std::nullopt;
    return CollectiveCall{.collective = collective_from(given, member, size),
                          .group = {.size = static_cast<std::uint32_t>(size)},
                          .communicator = reinterpret_cast<std::uint64_t>(given.communicator),
                          .device = static_cast<std::uint32_t>(device),
                          .stream = given.stream};
  }

  /// The members of a group are taken to start using their groups of that size in the same order.
  std::uint64_t guess_id(const CollectiveCall& call, Interceptor& interceptor) {
    const std::lock_guard lock(mutex_);
    std::vector<std::uint64_t>& used = communicators_[{call.device, call.group.size}];
    if (std::ranges::count(used, call.communicator) == 0) used.push_back(call.communicator);
    interceptor.warn(
        "NCCL before 2.25 does not identify its communicators, so the trace may confuse those of one size");
    return std::uint64_t{call.group.size} << 32 | (std::ranges::find(used, call.communicator) - used.begin());
  }

  LoadedCode code_;
  Query size_of_ = nullptr;
  Query member_of_ = nullptr;
  Query device_of_ = nullptr;
  bool tells_hash_ = false;
  std::vector<CodeSpan> own_code_;
  std::vector<CodeSpan> allocators_;
  std::mutex mutex_;
  /// By GPU and size, in the order of their first calls.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::uint64_t>> communicators_;
};

constexpr std::size_t most_libraries = 3;
/// They are never destroyed, since NCCL may be called until the process is gone.
std::array<std::atomic<Library*>, most_libraries> libraries;

/// The replacements for one library's functions. They have no room for a pointer to it, so each has its own.
template <std::size_t slot>
struct Replacements {
  using Stream = std::uint64_t;
  using Operation = int;

  static inline std::array<void*, 10> originals{};
  static inline void* original_group_start = nullptr;
  static inline void* original_group_end = nullptr;

  template <class... Parameters>
  static Result pass_on(const Arguments& arguments, Parameters... parameters) {
    void* const original = originals[static_cast<std::size_t>(arguments.function)];
    return libraries[slot].load()->enqueue(
        arguments, [&] { return reinterpret_cast<Result (*)(Parameters...)>(original)(parameters...); });
  }

  template <Function function>
  static Result plain(Address from, Address to, std::size_t count, int type, Communicator on, Stream stream) {
    return pass_on({function, from, to, count, type, 0, on, stream}, from, to, count, type, on, stream);
  }
  /// The fifth parameter is a root, or else the operation of a reduction.
  template <Function function, bool has_root>
  static Result qualified(Address from, Address to, std::size_t count, int type, int fifth, Communicator on,
                          Stream stream) {
    return pass_on({function, from, to, count, type, has_root ? fifth : 0, on, stream}, from, to, count, type, fifth,
                   on, stream);
  }
  static Result reduce(Address from, Address to, std::size_t count, int type, Operation operation, int root,
                       Communicator on, Stream stream) {
    return pass_on({Function::reduce, from, to, count, type, root, on, stream}, from, to, count, type, operation, root,
                   on, stream);
  }
  template <Function function>
  static Result message(Address buffer, std::size_t count, int type, int peer, Communicator on, Stream stream) {
    return pass_on({function, buffer, buffer, count, type, peer, on, stream}, buffer, count, type, peer, on, stream);
  }

  static Result group_start() {
    if (Interceptor* const interceptor = Interceptor::of_process()) interceptor->open_batch();
    return reinterpret_cast<Result (*)()>(original_group_start)();
  }
  static Result group_end() {
    const Result result = Library::as_own_work(reinterpret_cast<Result (*)()>(original_group_end));
    if (Interceptor* const interceptor = Interceptor::of_process()) interceptor->close_batch(has_worked(result));
    return result;
  }

  static void install() {
    const auto replace = [](const char* name, auto* replacement, void*& original) {
      try {
        if (void* const function = libraries[slot].load()->find(name))
          divert(function, reinterpret_cast<void*>(replacement), original);
      } catch (const Failure& failure) {
        throw Failure("warpstack cannot follow {}: {}", name, failure.what());
      }
    };
    const auto original_of = [](Function function) -> void*& { return originals[static_cast<std::size_t>(function)]; };
    using enum Function;
    replace("ncclGroupEnd", group_end, original_group_end);
    replace("ncclGroupStart", group_start, original_group_start);
    replace("ncclAllReduce", qualified<all_reduce, false>, original_of(all_reduce));
    replace("ncclReduceScatter", qualified<reduce_scatter, false>, original_of(reduce_scatter));
    replace("ncclAllGather", plain<all_gather>, original_of(all_gather));
    replace("ncclAlltoAll", plain<all_to_all>, original_of(all_to_all));
    replace("ncclBroadcast", qualified<broadcast, true>, original_of(broadcast));
    replace("ncclGather", qualified<gather, true>, original_of(gather));
    replace("ncclScatter", qualified<scatter, true>, original_of(scatter));
    replace("ncclReduce", Replacements::reduce, original_of(Function::reduce));
    replace("ncclSend", message<send>, original_of(send));
    replace("ncclRecv", message<receive>, original_of(receive));
  }
};

std::mutex attaching;
std::string& last_obstacle() {
  static auto* const text = new std::string("NCCL started before warpstack was loaded, or without NVTX");
  return *text;
}
std::atomic<bool> has_obstacle = false;

}  // namespace

void attach(const void* address) {
  const std::lock_guard lock(attaching);
  std::size_t slot = 0;
  for (; slot < most_libraries && libraries[slot] != nullptr; ++slot) {
    if (libraries[slot].load()->code().whole.holds(reinterpret_cast<Address>(address))) return;
  }
  try {
    if (slot == most_libraries) throw Failure("the process has more than {} copies of NCCL", most_libraries);
    libraries[slot] = new Library(LoadedCode(address, "nccl"));
    std::array{Replacements<0>::install, Replacements<1>::install, Replacements<2>::install}.at(slot)();
  } catch (const std::exception& error) {
    last_obstacle() = error.what();
    if (slot < most_libraries && libraries[slot] != nullptr) has_obstacle = true;
  }
}

void note_range(std::string_view name, std::string_view data) {
  if (data.size() >= sizeof hash_of_last_range)
    std::memcpy(&hash_of_last_range, data.data(), sizeof hash_of_last_range);
  Interceptor* const interceptor = Interceptor::of_process();
  if (interceptor != nullptr && name.ends_with("Signal"))
    interceptor->warn("the trace lacks NCCL's one-sided operations, such as ncclPutSignal");
}

bool is_caller() {
  if (calls_under_way > 0) return true;
  // A library that is followed only in part must not hide its other kernels.
  if (libraries[0] == nullptr || has_obstacle) return false;
  // That many reach through this library, CUPTI, the driver and the runtime, and out of NCCL's helpers.
  int frames_left = 40;
  bool is_inside = false;
  visit_callers([&](Address code) {
    for (const Library* library : libraries) {
      if (library == nullptr) break;
      if (library->allocates_at(code)) return is_inside = false;
      is_inside |= library->owns(code);
    }
    return --frames_left > 0;
  });
  return is_inside;
}

bool is_kernel(std::string_view name) {
  // The last is in an unnamed namespace, after the name of its file.
  constexpr std::array parts{"ncclDevKernel_", "ncclKernel_", "ncclSymkDevKernel_", "ncclSymDevKernel_",
                             "13oneRankReduceI"};
  return std::ranges::any_of(parts, [name](const char* part) { return name.find(part) != std::string_view::npos; });
}

std::string obstacle() {
  const std::lock_guard lock(attaching);
  return last_obstacle();
}

}  // namespace warpstack::instrument::nccl
