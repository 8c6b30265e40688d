#include "executor/launch.hpp"

#include <cmath>

#include "isa/features.hpp"
#include "isa/generation.hpp"

namespace warpstack::executor {
namespace {

using Refused = LaunchRefusal::Kind;

constexpr std::uint64_t most_ctas_in_cluster = 16;

void check_shape(const Launch& launch) {
  const trace::Dim3 grid = launch.grid;
  const trace::Dim3 block = launch.block;
  if (grid.volume() == 0 || grid.x > INT32_MAX || grid.y > UINT16_MAX || grid.z > UINT16_MAX) {
    throw LaunchRefusal(Refused::shape, "no GPU takes a grid of {}", grid.text());
  }
  if (std::max(block.x, block.y) > 1024 || block.z > 64 || block.volume() == 0 || block.volume() > 1024) {
    throw LaunchRefusal(Refused::shape, "no GPU takes a block of {}", block.text());
  }
  if (block.volume() > launch.function->most_threads) {
    throw LaunchRefusal(Refused::shape, "it was compiled for blocks of at most {} threads",
                        launch.function->most_threads);
  }
  if (const auto& required = launch.function->required_block; required && required->volume() != block.volume()) {
    throw LaunchRefusal(Refused::shape, "it was compiled for blocks of {}", required->text());
  }
}

void check_cluster(const DeviceProperties& device, const Launch& launch) {
  const trace::Dim3 cluster = launch.cluster_shape();
  if (cluster.volume() > 1 && !isa::has_feature(device.architecture, isa::Feature::clusters))
    throw LaunchRefusal(Refused::cluster, "sm_{} has no clusters", device.architecture);
  if (const auto& required = launch.function->required_cluster; required && *required != cluster) {
    throw LaunchRefusal(Refused::cluster, "it was compiled for clusters of {}", required->text());
  }
  if (std::max({cluster.x, cluster.y, cluster.z}) > most_ctas_in_cluster || cluster.volume() == 0 ||
      cluster.volume() > most_ctas_in_cluster || launch.grid % cluster != trace::Dim3{0, 0, 0}) {
    throw LaunchRefusal(Refused::cluster, "a grid of {} cannot be cut into clusters of {}", launch.grid.text(),
                        cluster.text());
  }
}

isa::SmResource scarcest_resource_of(const DeviceProperties& device, const Launch& launch) {
  return isa::scarcest_resource(device.sm,
                                isa::footprint_of(device.sm, launch.warps_per_cta(), launch.function->registers,
                                                  static_cast<std::int64_t>(launch.shared_bytes())));
}

}  // namespace

trace::Kernel Launch::describe() const {
  return {.name = function->name,
          .grid = grid,
          .block = block,
          .cluster = cluster_shape(),
          .registers_per_thread = function->registers,
          .shared_bytes = static_cast<std::uint32_t>(shared_bytes()),
          .cooperative = cooperative,
          .architecture = function->module->cubin().architecture(),
          .shared_window = DeviceMemory::shared_window,
          .local_window = DeviceMemory::local_window};
}

int resident_ctas(const DeviceProperties& device, const Launch& launch) {
  return static_cast<int>(scarcest_resource_of(device, launch).ctas());
}

int resident_clusters(const DeviceProperties& device, const Launch& launch) {
  const auto size = static_cast<int>(launch.cluster_shape().volume());
  const int ctas = resident_ctas(device, launch);
  int clusters = 0;
  for (const int sms : device.cluster_groups) clusters += sms < size ? 0 : sms * ctas / size;
  return clusters;
}

void check_launch(const DeviceProperties& device, const Launch& launch) {
  check_shape(launch);
  check_cluster(device, launch);
  if (const isa::SmResource scarcest = scarcest_resource_of(device, launch); scarcest.ctas() == 0) {
    throw LaunchRefusal(scarcest.name == "shared memory" ? Refused::shared_memory : Refused::resources,
                        "a CTA needs {} {}, and an SM has {}", scarcest.needed, scarcest.unit, scarcest.available);
  }
  const std::uint64_t resident = resident_clusters(device, launch) * launch.cluster_shape().volume();
  if (resident == 0) throw LaunchRefusal(Refused::cluster, "no GPC has room for its cluster");
  if (launch.cooperative && launch.grid.volume() > resident) {
    throw LaunchRefusal(Refused::cooperation, "its {} CTAs must run at once, and the GPU holds {}",
                        launch.grid.volume(), resident);
  }
}

/// The offsets are those from which compiled code reads PTX's special registers.
std::string LaunchConstants::of(const DeviceProperties& device, const Launch& launch) const {
  const Function& function = *launch.function;
  std::string bank(function.parameter_base, '\0');
  bank += launch.parameters;
  const auto put = [&](std::optional<std::size_t> offset, const auto& value) {
    if (offset) std::memcpy(&bank.at(*offset), &value, sizeof value);
  };
  const auto reserved = static_cast<std::uint32_t>(device.sm.reserved_shared_bytes);
  const trace::Dim3 cluster = launch.cluster_shape();
  const auto inverse = [](std::uint32_t side) {
    // The code multiplies by it and truncates, so it must not be too small.
    const float nearest = 1.F / static_cast<float>(side);
    return double{nearest} * side < 1 ? std::nextafter(nearest, 1.F) : nearest;
  };

  const auto& places = isa::nearest_generation(device.architecture).constants;
  put(places.block_x, launch.block);
  put(places.grid_x, launch.grid);
  put(places.shared_window, DeviceMemory::shared_window);
  put(places.local_window, DeviceMemory::local_window);
  put(places.stack_top, stack_top);
  put(places.dynamic_shared_bytes, launch.dynamic_shared_bytes);
  put(places.grid_id, grid_id);
  if (launch.cooperative) put(places.grid_workspace, std::rotl(grid_workspace, 32));
  put(places.reserved_shared_end, std::uint32_t{0x120});
  put(places.own_address, own_address);
  if (const auto* constants = function.module->constant_bank(3, function.name))
    put(places.module_constants, constants->address);
  put(places.sms, device.sms());
  put(places.is_cooperative, std::uint32_t{launch.cooperative});
  put(places.reserved_shared_bytes, reserved);
  if (const auto& clusters = places.clusters) {
    put(clusters->shared_bytes, static_cast<std::uint32_t>(reserved + launch.shared_bytes()));
    put(clusters->is_explicit, std::uint32_t{launch.cluster || function.required_cluster});
    put(clusters->shape, cluster);
    put(clusters->inverse_shape, std::array{inverse(cluster.x), inverse(cluster.y), inverse(cluster.z)});
    put(clusters->grid, launch.grid / cluster);
    put(clusters->size, static_cast<std::uint32_t>(cluster.volume()));
    put(clusters->shared_window, std::uint32_t{1 << 24});
    if (clusters->shared_window) put(*clusters->shared_window + 4, DeviceMemory::shared_window);
  }
  if (places.parameters_address)
    put(places.parameters_address, std::array{own_address + function.parameter_base, own_address + bank.size()});
  return bank;
}

}  // namespace warpstack::executor
