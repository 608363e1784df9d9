#include "wire/amqp091/methods.h"

namespace waybill::amqp {
namespace {

template <typename... Methods>
std::string_view name_among(MethodList<Methods...> /*methods*/, MethodId id) {
  std::string_view name;
  ((name = Methods::kId == id ? Methods::kName : name), ...);
  return name;
}

}  // namespace

std::string_view method_name(MethodId id) { return name_among(AllMethods(), id); }

}  // namespace waybill::amqp
