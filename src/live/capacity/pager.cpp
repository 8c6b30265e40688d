#include "live/capacity/pager.hpp"

#include <cstring>

#include "base/error.hpp"
#include "live/device/platform.hpp"

namespace warpstack::live {

Pager::Pager(Gpu& gpu, const MappedFiles& files, std::uint64_t cache_bytes, TransferClock& clock, Complaint complain)
    : gpu_(gpu),
      files_(files),
      cache_bytes_(cache_bytes),
      clock_(clock),
      complain_(std::move(complain)),
      description_(gpu, sizeof(Paging)),
      frames_(gpu, cache_bytes / Paging::page_bytes * sizeof(Paging::Frame)),
      turns_(gpu, Paging::doors * sizeof(Cell)),
      doors_(gpu, Paging::doors * sizeof(Paging::Door)),
      buffers_(gpu, std::size_t{Paging::doors + 1} * Paging::page_bytes),
      paging_{.first = files.arena().first,
              .bytes = files.arena().bytes(),
              .frame_count = Divisor(static_cast<std::uint32_t>(cache_bytes / Paging::page_bytes)),
              .frames = frames_.as<Paging::Frame>(),
              .turns = turns_.as<Cell>(),
              .door_list = doors_.on_gpu<Paging::Door>(),
              .buffers = reinterpret_cast<Address>(buffers_.on_gpu<char>())},
      shown_until_(paging_.first) {
  gpu.write(address(), &paging_, sizeof paging_);
  cache_ = gpu.new_frame(cache_bytes);
  // One thread copies about 4 GB/s out of the system's cache.
  const std::uint32_t threads = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 8U);
  for (std::uint32_t n = 0; n < threads; ++n) threads_.emplace_back([this, n, threads] { serve(n, threads); });
}

Pager::~Pager() {
  is_ending_ = true;
  for (std::thread& thread : threads_) thread.join();
  for (Visit& visit : visits_) clock_.wait_for(visit.errand);
  hide();
  gpu_.delete_frame(cache_);
}

void Pager::show() {
  const Address end = files_.all().empty() ? 0 : files_.all().rbegin()->second->span.end;
  for (; shown_until_ < end; shown_until_ += cache_bytes_) gpu_.map(shown_until_, cache_, cache_bytes_);
}

void Pager::hide() {
  while (shown_until_ > paging_.first) gpu_.unmap(shown_until_ -= cache_bytes_, cache_bytes_);
}

void Pager::serve(std::uint32_t first_door, std::uint32_t step) {
  using Clock = TransferClock::Clock;
  constexpr std::chrono::milliseconds time_of_spinning(20);
  for (Clock::time_point last_work; !is_ending_;) {
    bool has_work = false;
    for (std::uint32_t door = first_door; door < Paging::doors; door += step) has_work |= serve_door(door);
    if (has_work) last_work = Clock::now();
    if (Clock::now() - last_work > time_of_spinning) std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
}

bool Pager::serve_door(std::uint32_t number) {
  using Door = Paging::Door;
  Door& door = doors_.on_host<Door>()[number];
  Visit& visit = visits_[number];
  if (!visit.answer) {
    const Cell request = platform::load(door.request);
    if (Door::serial_in(request) == visit.serial) return false;
    visit.serial = Door::serial_in(request);
    visit.answer = 2 * Cell{visit.serial};
    visit.errand.start();
    char* const buffer = buffers_.on_host<char>() + std::size_t{number} * Paging::page_bytes;
    try {
      if (Door::leaving_in(request) != no_page)
        move_page(Door::leaving_in(request), flash::Direction::write, buffer, visit.errand);
      move_page(Door::coming_in(request), flash::Direction::read, buffer, visit.errand);
    } catch (const std::exception& error) {
      complain_(fmt::format("a kernel was stopped at a page fault: {}", error.what()));
      ++*visit.answer;
    }
    visit.worked = TransferClock::Clock::now() - visit.errand.started;
  }
  if (!clock_.is_over(visit.errand)) return true;
  platform::store(door.answer, *std::exchange(visit.answer, std::nullopt));
  clock_.count_wait(visit.errand, visit.worked);
  return true;
}

void Pager::move_page(FilePage page, flash::Direction direction, char* buffer, TransferClock::Errand& errand) {
  const Address first = paging_.address_of(page);
  files_.with_file_at(first, [&](MappedFiles::File* file) {
    if (file == nullptr) throw Failure("no file is mapped at {:#x}", first);
    const Span piece = file->piece(first, Paging::page_bytes);
    if (direction == flash::Direction::read) {
      file->read(piece, buffer);
      std::memset(buffer + piece.bytes(), 0, Paging::page_bytes - piece.bytes());
      ++pages_in_;
    } else if (file->is_writable) {
      file->write(piece, buffer);
      ++pages_out_;
    } else {
      // The probe of the store has reported it.
      return;
    }
    clock_.add(errand, *file, piece, direction);
  });
}

std::vector<Paging::Frame> Pager::read_frames() {
  std::vector<Paging::Frame> frames(paging_.frame_count.value);
  gpu_.read(frames.data(), frames_.address(), frames.size() * sizeof(Paging::Frame));
  return frames;
}

void Pager::write_back(MappedFiles::File& file, TransferClock::Errand& errand) {
  show();
  char* const buffer = buffers_.on_host<char>() + std::size_t{Paging::doors} * Paging::page_bytes;
  for (const Paging::Frame& frame : read_frames()) {
    const FilePage page = Paging::Frame::page_in(frame.state);
    if ((frame.state & Paging::Frame::is_changed) == 0 || !file.span.holds(paging_.address_of(page))) continue;
    gpu_.read(buffer, paging_.address_of(page), Paging::page_bytes);
    move_page(page, flash::Direction::write, buffer, errand);
  }
}

void Pager::keep_bits(Span span, Cell bits) {
  std::vector<Paging::Frame> frames = read_frames();
  span.end = round_up(span.end, granule_bytes);
  for (Paging::Frame& frame : frames) {
    const FilePage page = Paging::Frame::page_in(frame.state);
    if (page != no_page && span.holds(paging_.address_of(page))) frame.state &= bits;
  }
  gpu_.write(frames_.address(), frames.data(), frames.size() * sizeof(Paging::Frame));
}

Counts Pager::counts() const {
  Counts counts;
  counts[Counter::page_faults] = pages_in_;
  counts[Counter::page_outs] = pages_out_;
  return counts;
}

}  // namespace warpstack::live
