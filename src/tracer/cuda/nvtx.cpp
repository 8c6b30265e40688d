// NVTX ranges. Each library that uses NVTX loads the one that NVTX_INJECTION64_PATH names, and offers it a table of
// functions to fill in.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <bit>
#include <mutex>
#include <set>
#include <string>

#include "tracer/cuda/nvtx.hpp"
#include "tracer/session/labels.hpp"

namespace warpstack::tracer {
namespace {

/// A handle for a domain or a registered string is the address of its text.
template <class Handle>
Handle intern(const char* text) {
  static auto* const texts = new std::set<std::string>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  return reinterpret_cast<Handle>(const_cast<char*>(texts->insert(text == nullptr ? "" : text).first->c_str()));
}

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

/// As UTF-8.
std::string text_of(const wchar_t* text) {
  std::string bytes;
  for (; text != nullptr && *text != 0; ++text) {
    const auto code = std::bit_cast<std::uint32_t>(*text);
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(more == 0 ? code : 0xff80 >> more | code >> 6 * more);
    while (more-- > 0) bytes += static_cast<char>(0x80 | (code >> 6 * more & 0x3f));
  }
  return bytes;
}

std::string text_of(const nvtxEventAttributes_t* event) {
  if (event == nullptr || event->messageType == NVTX_MESSAGE_UNKNOWN) return "";
  if (event->messageType == NVTX_MESSAGE_TYPE_UNICODE) return text_of(event->message.unicode);
  return text_of(event->messageType == NVTX_MESSAGE_TYPE_ASCII
                     ? event->message.ascii
                     : reinterpret_cast<const char*>(event->message.registered));
}

template <class Text>
int push_range(const Text* text) {
  return process_labels().push(nullptr, text_of(text));
}

template <class Text>
nvtxRangeId_t start_range(const Text* text) {
  return process_labels().start(text_of(text));
}

constexpr std::string_view nccl_domain = "NCCL";

[[gnu::noinline]] nvtxDomainHandle_t create_domain(const char* name) {
  if (text_of(name) == nccl_domain && on_nccl_start != nullptr) on_nccl_start(__builtin_return_address(0));
  return intern<nvtxDomainHandle_t>(name);
}

/// The bytes that an event carries by NVTX's extension for payloads, whose header older toolkits lack.
std::string_view data_of(const nvtxEventAttributes_t* event) {
  constexpr std::uint32_t extended_payload = 0xdfbd0009;
  struct Payload {
    std::uint64_t schema;
    std::size_t bytes;
    const char* data;
  };
  if (event == nullptr || static_cast<std::uint32_t>(event->payloadType) != extended_payload) return {};
  const auto* payload = reinterpret_cast<const Payload*>(event->payload.ullValue);
  return {payload->data, payload->bytes};
}

int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* event) {
  std::string name = text_of(event);
  if (text_of(reinterpret_cast<const char*>(domain)) == nccl_domain && on_nccl_range != nullptr)
    on_nccl_range(name, data_of(event));
  return process_labels().push(domain, std::move(name));
}

class NvtxTable {
 public:
  NvtxTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &size_) == 0) size_ = 0;
  }

  template <class Function>
  void set(unsigned slot, Function function) const {
    if (slot < size_ && slots_[slot] != nullptr) *slots_[slot] = reinterpret_cast<NvtxFunctionPointer>(+function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned size_ = 0;
};

}  // namespace

extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {  // NOLINT(readability-identifier-naming)
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return 0;
  using Event = nvtxEventAttributes_t;
  using Domain = nvtxDomainHandle_t;

  const NvtxTable core(*callbacks, NVTX_CB_MODULE_CORE);
  core.set(NVTX_CBID_CORE_RangePushA, push_range<char>);
  core.set(NVTX_CBID_CORE_RangePushW, push_range<wchar_t>);
  core.set(NVTX_CBID_CORE_RangePushEx, push_range<Event>);
  core.set(NVTX_CBID_CORE_RangePop, [] { return process_labels().pop(nullptr); });
  core.set(NVTX_CBID_CORE_RangeStartA, start_range<char>);
  core.set(NVTX_CBID_CORE_RangeStartW, start_range<wchar_t>);
  core.set(NVTX_CBID_CORE_RangeStartEx, start_range<Event>);
  core.set(NVTX_CBID_CORE_RangeEnd, [](nvtxRangeId_t range) { process_labels().end(range); });

  const NvtxTable domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.set(NVTX_CBID_CORE2_DomainCreateA, create_domain);
  domains.set(NVTX_CBID_CORE2_DomainRegisterStringA,
              [](Domain, const char* text) { return intern<nvtxStringHandle_t>(text); });
  domains.set(NVTX_CBID_CORE2_DomainRangePushEx, push_in_domain);
  domains.set(NVTX_CBID_CORE2_DomainRangePop, [](Domain domain) { return process_labels().pop(domain); });
  domains.set(NVTX_CBID_CORE2_DomainRangeStartEx, [](Domain, const Event* event) { return start_range(event); });
  domains.set(NVTX_CBID_CORE2_DomainRangeEnd, [](Domain, nvtxRangeId_t range) { process_labels().end(range); });
  return 1;
}

}  // namespace warpstack::tracer
