#include "admin/exposition.h"

#include "admin/encoding.h"

namespace waybill::admin {

std::string label_value(std::string_view name) {
  std::string escaped;
  for (const char byte : as_text(name)) {
    if (byte == '\\' || byte == '"' || byte == '\n') {
      escaped += '\\';
    }
    escaped += byte == '\n' ? 'n' : byte;
  }
  return escaped;
}

http::Response metrics_response(Writer writer) {
  return written_response(std::move(writer), "text/plain; version=0.0.4; charset=utf-8");
}

void Exposition::begin(std::string_view name, std::string_view help, std::string_view type) {
  if (type.empty()) type = name.ends_with("_total") ? "counter" : "gauge";
  name_ = fmt::format("{}{}", prefix_, name);
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
}

}  // namespace waybill::admin
