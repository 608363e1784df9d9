#pragma once

#include <fmt/core.h>

#include <string_view>

/// The process's log: one line per event on standard error. Safe to call from any thread.
/// Arguments may be users' text: control characters are escaped, so they cannot forge a line.
namespace waybill::log {

enum class Level { debug, info, warn, error };
enum class Format { text, json };

/// Until this is called, the log is text, from `info` up. Call it before starting threads.
void configure(Level least, Format format);

void write(Level level, fmt::string_view format, fmt::format_args args);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, format, fmt::make_format_args(args...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, format, fmt::make_format_args(args...));
}

template <typename... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warn, format, fmt::make_format_args(args...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace waybill::log
