#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <boost/json/serialize.hpp>
#include <memory>

#include "base/text.h"

namespace waybill::log {
namespace {

struct ProcessLog {
  ProcessLog() { set_format(Format::text); }

  void set_format(Format new_format) {
    format = new_format;
    logger.set_pattern(format == Format::json
                           ? R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":%v})"
                           : "%Y-%m-%dT%H:%M:%S.%eZ %l: %v",
                       spdlog::pattern_time_type::utc);
  }

  spdlog::logger logger{"waybill", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  Format format = Format::text;
};

ProcessLog& process_log() {
  static ProcessLog instance;
  return instance;
}

spdlog::level::level_enum to_spdlog(Level level) {
  return static_cast<spdlog::level::level_enum>(spdlog::level::debug + static_cast<int>(level));
}

}  // namespace

void configure(Level least, Format format) {
  process_log().logger.set_level(to_spdlog(least));
  process_log().set_format(format);
}

void write(Level level, fmt::string_view format, fmt::format_args args) {
  ProcessLog& log = process_log();
  if (!log.logger.should_log(to_spdlog(level))) {
    return;
  }
  std::string line = printable(fmt::vformat(format, args));
  if (log.format == Format::json) {
    line = boost::json::serialize(boost::json::string_view(line));
  }
  log.logger.log(to_spdlog(level), spdlog::string_view_t(line));
}

}  // namespace waybill::log
