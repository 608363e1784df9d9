#pragma once

#include <memory>
#include <string>

#include "base/dialer.h"
#include "base/parsed.h"

struct ssl_st;
struct ssl_ctx_st;

/// What every user of OpenSSL needs, and the calling side of TLS.
namespace waybill::tls {

struct Free {
  void operator()(ssl_st* session) const;
  void operator()(ssl_ctx_st* context) const;
};

using Session = std::unique_ptr<ssl_st, Free>;
using Context = std::unique_ptr<ssl_ctx_st, Free>;

/// For either side: TLS 1.2 or later, no renegotiation, and partial writes from moving buffers. An
/// encrypted key is an error, not a prompt on the terminal.
[[nodiscard]] Context new_context();

/// The root cause in this thread's OpenSSL error queue, which it empties.
[[nodiscard]] std::string last_error();

/// Paths of PEM files. Each may be empty.
struct ClientFiles {
  std::string authorities;  ///< The system's, if empty.
  std::string certificate;
  std::string key;  ///< In the certificate's file, if empty.
};

/// A context that checks the server's certificate. An error names the file that is unusable.
[[nodiscard]] Parsed<Context> client_context(const ClientFiles& files);

/// Shakes hands over a non-blocking socket to `host`, a name or address that the certificate must
/// have. SIGPIPE must be blocked or ignored, because OpenSSL would raise it.
[[nodiscard]] Parsed<Session> connect(ssl_ctx_st* context, int fd, const std::string& host,
                                      const AwaitReady& await);

/// After a call on `session` has failed with `result`: the `poll` event to wait for before calling
/// again, or why the session is over. The error queue must have been empty before that call.
[[nodiscard]] Parsed<short> awaited_event(const ssl_st* session, int result);

}  // namespace waybill::tls
