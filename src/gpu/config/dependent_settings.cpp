#include "gpu/config/dependent_settings.hpp"

#include <algorithm>
#include <cmath>

#include "gpu/config/machines.hpp"

namespace warpstack::gpu {
namespace {

/// What the largest carve-out leaves to L1 on cards since Ampere, in KiB.
constexpr std::int64_t least_l1 = 28;
constexpr std::size_t first_file_age = 2;

class Follower {
 public:
  explicit Follower(ParameterFiles& machine) : files_(machine.paths), values_(machine.values) {}

  void fit_carveouts() {
    const std::int64_t size = whole("l1.size");
    std::vector<std::int64_t> carveouts{whole("shared.carveouts")};
    if (const auto* list = std::get_if<std::vector<std::int64_t>>(&values_["shared.carveouts"].value))
      carveouts = *list;
    if (size == 0 || carveouts.empty() || carveouts.back() < size) return;
    follow("l1.size", "shared.carveouts", carveouts.back() + least_l1);
    const std::int64_t largest = size - std::min(least_l1, divide_up<std::int64_t>(size, 2));
    std::erase_if(carveouts, [&](std::int64_t carveout) { return carveout >= largest; });
    carveouts.push_back(largest);
    follow("shared.carveouts", "l1.size", carveouts);
  }

  void fit_warps() {
    const std::int64_t sub_cores = whole("sm.sub_cores");
    if (sub_cores == 0) return;
    const std::int64_t each = std::clamp<std::int64_t>(whole("sm.warps") / sub_cores, 1, most_warps_per_sub_core);
    if (each * sub_cores != whole("sm.warps")) follow("sm.warps", "sm.sub_cores", each * sub_cores);
  }

  void fit_partitions() {
    if (whole("l2.slices") == 1) follow("l2.partitions", "l2.slices", std::int64_t{1});
  }

  void fit_stacks() {
    const std::int64_t channels = whole("dram.stacks") * whole("dram.stack_channels");
    if (channels == 0) return;
    for (const char* leader : {"dram.stacks", "dram.stack_channels"}) follow("dram.channels", leader, channels);
  }

  /// A file describes a whole card, and on NVIDIA's each slice has a channel.
  void fit_channels() {
    if (age_of("l2.slices") >= first_file_age) follow("dram.channels", "l2.slices", values_["l2.slices"].value);
  }

  void fit_refresh() {
    const double least = std::ceil(2 * (number("dram.refresh") + number("dram.activate")));
    if (least > number("dram.refresh_interval")) follow("dram.refresh_interval", "dram.activate", least);
  }

 private:
  /// 0 for anything but a positive number. `make_settings` refuses that with its place.
  double number(const std::string& key) {
    constexpr double most = 1e9;
    const ParameterValue& value = values_[key].value;
    double number = 0;
    if (const auto* integer = std::get_if<std::int64_t>(&value)) number = static_cast<double>(*integer);
    if (const auto* real = std::get_if<double>(&value)) number = *real;
    return number > 0 && number <= most ? number : 0;
  }
  std::int64_t whole(const std::string& key) { return std::llround(number(key)); }

  /// Overrides are the latest, then other options of the command line, and then the files along `extends`.
  std::size_t age_of(const std::string& key) {
    const std::string& place = values_[key].place;
    if (place.starts_with("--set ")) return 0;
    if (place.starts_with('-')) return 1;
    const auto file =
        std::ranges::find_if(files_, [&](const auto& path) { return place.starts_with(path.string() + ':'); });
    return first_file_age + (file - files_.begin());
  }

  void follow(const std::string& dependent, const std::string& leader, ParameterValue value) {
    if (age_of(leader) >= age_of(dependent)) return;
    values_[dependent] = {std::move(value), values_[leader].place, "follows " + leader};
  }

  const std::vector<std::filesystem::path>& files_;
  GivenValues& values_;
};

}  // namespace

void let_dependents_follow(ParameterFiles& machine) {
  Follower follower(machine);
  follower.fit_carveouts();
  follower.fit_warps();
  follower.fit_partitions();
  follower.fit_stacks();
  follower.fit_channels();
  follower.fit_refresh();
}

}  // namespace warpstack::gpu
