#include <waybill/publisher.h>
#include <waybill/sql.h>

int main(int /*argc*/, char** argv) {
  const auto answer = waybill::sql::open_sqlite("sqlite:outside.db")->execute("SELECT 6 * 7");
  waybill::Connection connection(argv[1]);
  connection.declare(waybill::Queue{.name = "outside"});
  const waybill::Message message{.routing_key = "outside", .body = *answer.rows[0].cells[0]};
  return waybill::Publisher(connection).publish(message).confirmed() ? 0 : 1;
}
