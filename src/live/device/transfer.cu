// The kernel that makes a stream wait for the pages of a copy or a fill. It is built in as PTX.

#include "live/device/pages.hpp"

using namespace warpstack::live;

extern "C" __global__ void warpstack_transfer(const World* in_global, Transfer transfer) {
  const World& world = *platform::global(in_global);
  const platform::Lanes lanes;
  const Cell page_bytes = Cell{1} << world.page_shift();
  const Cell pages_in_row = (transfer.row_bytes + 2 * page_bytes - 2) / page_bytes;
  for (Cell n = blockIdx.x * blockDim.x + threadIdx.x; lanes.any(n < transfer.rows * pages_in_row);
       n += gridDim.x * blockDim.x) {
    const Cell row = transfer.address + n / pages_in_row * transfer.pitch;
    const Cell page = (row / page_bytes + n % pages_in_row) * page_bytes;
    const Cell first = max(row, page);
    const Cell end = min(row + transfer.row_bytes, page + page_bytes);
    const Nanoseconds arrival = in_run(world, platform::timer());
    Need need;
    if (n < transfer.rows * pages_in_row && first < end)
      need = look_up(world, {}, first, end - first, transfer.action).need_at(world, first);
    await(world, lanes, request(world, lanes, need, arrival), arrival);
  }
}
