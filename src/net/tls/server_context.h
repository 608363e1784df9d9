#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <tl/expected.hpp>
#include <vector>

#include "base/tls.h"
#include "net/tls/login_name.h"

namespace waybill::tls {

/// Paths of PEM files.
struct Settings {
  std::string certificate;  ///< The server's certificate, then any intermediates.
  std::string key;
  std::string client_ca;  ///< If set, a certificate that a client shows must chain to one of these.
  bool require_client_certificate = false;
  LoginFrom login_from = LoginFrom::nothing;
};

/// When each certificate that is in use stops being valid.
struct Expiry {
  std::vector<std::chrono::sys_seconds> chain;
  std::vector<std::chrono::sys_seconds> client_ca;
};

/// The server's side of TLS 1.2 and 1.3, shared by all listeners. Safe to use from any thread.
class ServerContext {
 public:
  /// An error is one line that names the file and what is wrong with it.
  [[nodiscard]] static tl::expected<std::shared_ptr<ServerContext>, std::string> load(
      Settings settings);

  /// Reads the files again, for sessions made from now on. On failure the old ones stay in use.
  [[nodiscard]] tl::expected<void, std::string> reload();

  /// A session in the accept state, with partial writes from moving buffers allowed. It outlives
  /// reloads and this object.
  [[nodiscard]] Session new_session() const;

  /// Of what was last loaded, whatever the files hold now.
  [[nodiscard]] Expiry expiry() const;

 private:
  explicit ServerContext(Settings settings) : settings_(std::move(settings)) {}

  Settings settings_;
  mutable std::mutex mutex_;
  Context context_;
  Expiry expiry_;
};

}  // namespace waybill::tls
