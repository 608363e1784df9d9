#include "admin/console_files.h"

#include "admin/origin.h"
#include "admin/refusal.h"
#include "console/assets.h"

namespace waybill::admin {
namespace {

constexpr std::size_t kAssetPieceBytes = 64U << 10U;

std::optional<console::Asset> asset_for(const http::Request& request) {
  if (request.method != "GET" || request.path.size() > 1) return std::nullopt;
  return console::find_asset("/" + (request.path.empty() ? "" : request.path[0]));
}

}  // namespace

bool is_for_console_file(const http::Request& request) { return asset_for(request).has_value(); }

http::Response console_file(const http::Request& request, const std::vector<std::string>& hosts) {
  try {
    check_host(request, hosts);
  } catch (const Refusal& refusal) {
    return guarded(http::error_response(refusal));
  }
  const console::Asset asset = asset_for(request).value();
  auto next = [rest = asset.bytes]() mutable {
    std::string piece(rest.substr(0, kAssetPieceBytes));
    rest.remove_prefix(piece.size());
    return piece;
  };
  return guarded(
      {.content_type = std::string(asset.content_type), .stream = {{asset.bytes.size(), next}}});
}

http::Response guarded(http::Response response) {
  response.headers.insert(
      response.headers.end(),
      {{"Cache-Control", "no-store"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"Content-Security-Policy", std::string(console::content_security_policy)}});
  return response;
}

}  // namespace waybill::admin
