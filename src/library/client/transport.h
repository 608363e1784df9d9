#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/dialer.h"
#include "base/tls.h"
#include "waybill/connection.h"

namespace waybill::client {

/// Throws `std::invalid_argument` if a file is unusable.
[[nodiscard]] std::shared_ptr<ssl_ctx_st> make_tls_context(const TlsOptions& options);

/// A TCP connection, with TLS if it is given a context. Any failure throws `Error`.
/// The calling thread must have SIGPIPE blocked, because OpenSSL would raise it.
class Transport {
 public:
  /// `socket` is connected to `host`, which the certificate must name.
  Transport(Descriptor socket, const std::string& host, ssl_ctx_st* context,
            const AwaitReady& await);

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// Neither blocks: each returns how many bytes it moved, which may be none. A read needs room
  /// for a whole TLS record, which is 16 KiB.
  std::size_t read(char* into, std::size_t size);
  std::size_t write(std::string_view bytes);

 private:
  /// After a TLS call that moved nothing: throws unless it only has to wait.
  void require_open() const;

  Descriptor socket_;
  tls::Session tls_;
};

}  // namespace waybill::client
