#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "protocol/amqp10/errors.h"
#include "session/topology.h"

namespace waybill::protocol::amqp10 {

struct Request {
  std::string_view verb;
  std::string_view path;  ///< With its query.
  wire::Value body;       ///< It has been validated.
};

struct Response {
  int status = 200;
  store::Offset safe_at{};  ///< It may be sent once the store has committed this.
  Buffer body;              ///< One encoded value, or nothing.
};

/// The queues, exchanges and bindings that management requests act on.
class Resources {
 public:
  explicit Resources(session::Session& session)
      : session_(session), topology_(session), store_(session.broker().store()) {}

  /// The queue that it purges or deletes, if any.
  [[nodiscard]] broker::Queue* emptied_by(const Request& request) const;
  [[nodiscard]] broker::Result<Response> answer(const Request& request);

 private:
  [[nodiscard]] broker::Result<Response> get_queue(const std::string& name);
  [[nodiscard]] broker::Result<Response> put_queue(const std::string& name,
                                                   const wire::Value& body);
  [[nodiscard]] broker::Result<Response> delete_queue(const std::string& name);
  [[nodiscard]] broker::Result<Response> purge_queue(const std::string& name);
  [[nodiscard]] broker::Result<Response> put_exchange(const std::string& name,
                                                      const wire::Value& body);
  [[nodiscard]] broker::Result<Response> post_binding(const wire::Value& body);
  [[nodiscard]] broker::Result<Response> get_bindings(std::string_view query);
  [[nodiscard]] broker::Result<Response> delete_binding(std::string_view location);
  [[nodiscard]] std::vector<const broker::Binding*> bindings_like(
      const session::Topology::Binding& wanted) const;
  [[nodiscard]] Response no_content() const { return {204, store_.catalog_end()}; }

  session::Session& session_;
  session::Topology topology_;
  const store::Store& store_;
};

}  // namespace waybill::protocol::amqp10
