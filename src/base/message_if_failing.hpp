#pragma once

#include <exception>
#include <string>

namespace warpstack {

/// For C interfaces. Returns null, or the message of what `action` threw, which lasts until the thread's next failure.
const char* message_if_failing(auto action) {
  thread_local std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace warpstack
