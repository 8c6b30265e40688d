#include "executor/module.hpp"

#include <sys/mman.h>

#include "isa/generation.hpp"

namespace warpstack::executor {
namespace {

// Attributes of a kernel, by the names that cuobjdump prints.
constexpr std::uint8_t max_threads = 0x05;
constexpr std::uint8_t param_cbank = 0x0a;
constexpr std::uint8_t reqntid = 0x10;
constexpr std::uint8_t kparam_info = 0x17;
constexpr std::uint8_t cta_per_cluster = 0x3d;
constexpr std::uint8_t kparam_info_v2 = 0x45;

std::optional<trace::Dim3> shape_attribute(const isa::Cubin& cubin, std::size_t kernel, std::uint8_t attribute) {
  const std::vector<std::string_view> entries = cubin.kernel_attributes(kernel, attribute);
  if (entries.empty()) return std::nullopt;
  const auto [x, y, z] = isa::read_at<std::array<std::uint32_t, 3>>(entries[0], 0);
  return trace::Dim3{x, y, z};
}

void read_parameters(const isa::Cubin& cubin, Function& function) {
  for (const std::string_view entry : cubin.kernel_attributes(function.symbol, param_cbank)) {
    function.parameter_base = isa::read_at<std::uint16_t>(entry, 4);
    function.parameter_bytes = isa::read_at<std::uint16_t>(entry, 6);
  }
  for (const std::uint8_t version : {kparam_info, kparam_info_v2}) {
    for (const std::string_view entry : cubin.kernel_attributes(function.symbol, version)) {
      const auto ordinal = isa::read_at<std::uint16_t>(entry, 4);
      const auto last = isa::read_at<std::uint32_t>(entry, 8);
      const Function::Parameter parameter{isa::read_at<std::uint16_t>(entry, 6),
                                          version == kparam_info ? last >> 18 : last & 0xffff};
      if (parameter.offset + parameter.bytes > function.parameter_bytes) throw InputError("a parameter has no room");
      function.parameters.resize(std::max<std::size_t>(function.parameters.size(), ordinal + 1));
      function.parameters[ordinal] = parameter;
    }
  }
}

Function describe_function(const Module& module, std::size_t symbol) {
  const isa::Cubin& cubin = module.cubin();
  const isa::Generation& generation = isa::nearest_generation(cubin.architecture());
  Function function{.module = &module,
                    .symbol = symbol,
                    .name = cubin.symbols()[symbol].name,
                    .parameter_base = generation.constants.parameters,
                    .registers = cubin.registers(symbol),
                    // It is all ones where recursion keeps the compiler from knowing.
                    .stack_bytes = cubin.stack_bytes(symbol) == ~0U ? 0 : cubin.stack_bytes(symbol),
                    .required_block = shape_attribute(cubin, symbol, reqntid),
                    .required_cluster = shape_attribute(cubin, symbol, cta_per_cluster)};
  read_parameters(cubin, function);
  if (const auto most = shape_attribute(cubin, symbol, max_threads)) function.most_threads = most->volume();
  if (const std::optional<std::size_t> section = cubin.elf().find(".nv.shared." + function.name)) {
    const auto bytes =
        static_cast<std::int64_t>(std::min<std::uint64_t>(cubin.elf().section(*section).sh_size, 1024 * mib));
    function.static_shared_bytes =
        static_cast<std::uint32_t>(std::max<std::int64_t>(bytes - generation.first_shared_address, 0));
  }
  for (const isa::Symbol& reserved : cubin.symbols()) {
    // The first is the name in CUDA 12, and the second that of a block of such variables in CUDA 13.
    if (reserved.name == "__nv_reservedSMEM_tmem_allocation_pipeline_mbarrier")
      function.pair_mbarrier = reserved.offset;
    if (reserved.name == "__nv_reservedSMEM_tcgen05_partition") function.pair_mbarrier = reserved.offset + 8;
  }
  return function;
}

constexpr std::uint64_t most_data_bytes = std::uint64_t{1} << 38;

}  // namespace

Module::Module(isa::Cubin cubin, std::uint32_t number, DeviceMemory& memory)
    : cubin_(std::move(cubin)),
      code_address_(DeviceMemory::code_window + (Address{number + 1} << 32)),
      memory_(memory) {
  const isa::ElfFile& elf = cubin_.elf();
  for (std::size_t section = 0; section < elf.sections().size(); ++section) {
    const std::string_view name = elf.name_of(section);
    const bool holds_data =
        name.starts_with(".nv.global") || (name.starts_with(".nv.constant") && !name.starts_with(".nv.constant0"));
    if (!holds_data || elf.section(section).sh_size == 0) continue;
    if (elf.section(section).sh_size > most_data_bytes)
      throw InputError("its section {} is larger than any GPU's memory", name);
    data_sections_[section] = memory.allocate(elf.section(section).sh_size);
  }
  initialise_data();
}

void Module::initialise_data() {
  for (const auto& [section, allocation] : data_sections_) {
    // This makes the pages zero again, and does not touch them.
    ::madvise(allocation.data, allocation.bytes, MADV_DONTNEED);
    cubin_.elf().content(section).copy(reinterpret_cast<char*>(allocation.data), allocation.bytes);
    relocate(section);
  }
}

Module::~Module() {
  for (const auto& [section, allocation] : data_sections_) memory_.release(allocation.address);
}

/// Data hold nothing but whole addresses.
void Module::relocate(std::size_t section) {
  const DeviceMemory::Allocation& data = data_sections_.at(section);
  for (const isa::Relocation& relocation : cubin_.relocations(section)) {
    const Address value =
        isa::read_at<Address>({reinterpret_cast<const char*>(data.data), data.bytes}, relocation.offset) +
        address_of(cubin_.symbols()[relocation.symbol]) + static_cast<Address>(relocation.addend);
    std::memcpy(data.data + relocation.offset, &value, sizeof value);
  }
}

Function* Module::find_function(const std::string& name) {
  if (const auto known = functions_.find(name); known != functions_.end()) return &known->second;
  const std::optional<std::size_t> symbol = cubin_.find_kernel(name);
  return symbol ? &(functions_[name] = describe_function(*this, *symbol)) : nullptr;
}

const isa::Symbol* Module::find_variable(std::string_view name) const {
  const auto found = std::ranges::find_if(cubin_.symbols(), [&](const isa::Symbol& symbol) {
    return symbol.name == name && data_sections_.contains(symbol.section);
  });
  return found == cubin_.symbols().end() ? nullptr : &*found;
}

Address Module::address_of(const isa::Symbol& symbol) const {
  if (symbol.kind != isa::Symbol::Kind::external_function) return address_of_section(symbol.section) + symbol.offset;
  return address_of_system_function(std::ranges::find(system_functions, symbol.name) - system_functions.begin());
}

Address Module::address_of_section(std::size_t section) const {
  const auto data = data_sections_.find(section);
  return data != data_sections_.end() ? data->second.address : code_address_ + cubin_.elf().section(section).sh_offset;
}

const DeviceMemory::Allocation* Module::constant_bank(int bank, const std::string& kernel) const {
  const std::string own = fmt::format(".nv.constant{}.{}", bank, kernel);
  const std::string common = fmt::format(".nv.constant{}", bank);
  for (const auto& [section, allocation] : data_sections_) {
    if (cubin_.elf().name_of(section) == own || cubin_.elf().name_of(section) == common) return &allocation;
  }
  return nullptr;
}

}  // namespace warpstack::executor
