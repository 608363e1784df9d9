#include "admin/listing.h"

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <memory>
#include <vector>

#include "admin/selection.h"

namespace waybill::admin {
namespace {

constexpr std::int64_t kPageSizeDefault = 100;
constexpr std::int64_t kPageSizeMax = 500;

void set_member(json::object& object, std::string_view path, const json::value& value) {
  const std::size_t dot = path.find('.');
  json::value& member = object[path.substr(0, dot)];
  if (dot == std::string_view::npos) {
    member = value;
  } else {
    set_member(member.is_object() ? member.get_object() : member.emplace_object(),
               path.substr(dot + 1), value);
  }
}

json::object keep_columns(const std::vector<std::string>& columns, json::object object) {
  if (columns.empty()) {
    return object;
  }
  json::object kept;
  for (const std::string& column : columns) {
    if (const json::value* member = member_at(object, column)) {
      set_member(kept, column, *member);
    }
  }
  return kept;
}

std::size_t json_bytes(const json::value& value) {
  std::size_t bytes = 2 * sizeof(json::key_value_pair);
  if (const json::string* text = value.if_string()) {
    bytes += text->size();
  } else if (const json::array* list = value.if_array()) {
    for (const json::value& item : *list) bytes += json_bytes(item);
  } else if (const json::object* object = value.if_object()) {
    for (const auto& [name, member] : *object) bytes += name.size() + json_bytes(member);
  }
  return bytes;
}

Selection::Query filter_and_order(const Fields& parameters, Walked walked) {
  Selection::Query query{.name_part = parameters.text("name", ""),
                         .sort_member = parameters.text("sort", ""),
                         .reverse = parameters.flag("sort_reverse")};
  query.sorts = walked == Walked::unordered || query.reverse || !query.sort_member.empty();
  if (parameters.flag("use_regex")) {
    query.pattern = or_refuse(access::Pattern::compile("(?i)" + query.name_part));
  }
  return query;
}

Writer list_writer(const std::shared_ptr<Selection>& selection,
                   std::function<json::object(json::object)> trim) {
  return json_list([selection, trim = std::move(trim)] {
    std::optional<json::object> object = selection->next();
    return object ? literal(serialize(trim(std::move(*object)))) : nullptr;
  });
}

/// What follows a page's items. They come first, since only then are the counts known.
std::string page_end(const Selection& selection, std::uint64_t page, std::uint64_t size) {
  const std::uint64_t found = selection.matched();
  const std::uint64_t first = (page - 1) * size;
  if (page > 1 && first >= found) {
    throw Refusal(
        400, "page_out_of_range",
        fmt::format("Page out of range, page: {} page size: {}, len: {}", page, size, found));
  }
  return fmt::format(R"(,"filtered_count":{},"item_count":{},"page":{},)"
                     R"("page_count":{},"page_size":{},"total_count":{}}})",
                     found, std::min(size, found - first), page, (found + size - 1) / size, size,
                     selection.total());
}

}  // namespace

json::object query_of(const http::Request& request) {
  json::object query;
  for (const auto& [name, value] : request.query) {
    if (!value.empty()) {
      query.emplace(name, value);
    }
  }
  return query;
}

json::object with_columns(const http::Request& request, json::object object) {
  return keep_columns(Fields(query_of(request)).words("columns"), std::move(object));
}

ItemCopy copy_of(json::object object) {
  json::value value = std::move(object);
  const std::size_t bytes = json_bytes(value);
  return {bytes, [value = std::move(value)] { return value.get_object(); }};
}

Item vhost_item(const broker::Vhost& vhost) {
  return {vhost.name(), [&vhost] { return copy_of(json::object{{"vhost", vhost.name()}}); }};
}

http::Response list_response(const Call& call, Listing listing, Walked walked) {
  const json::object given = query_of(call.request);
  const Fields parameters(given);
  Selection::Query query = filter_and_order(parameters, walked);
  const auto trim = std::bind_front(keep_columns, parameters.words("columns"));
  if (parameters.find("page") == nullptr) {
    return written_response(
        list_writer(std::make_shared<Selection>(call, std::move(listing), query), trim));
  }
  const std::uint64_t page = parameters.integer("page", 1, INT32_MAX);
  const std::uint64_t size = parameters.integer("page_size", 1, kPageSizeMax, kPageSizeDefault);
  query.first = (page - 1) * size;
  query.end = query.first + size;
  const auto selection = std::make_shared<Selection>(call, std::move(listing), query);
  return written_response(
      in_sequence({literal(R"({"items":)"), list_writer(selection, trim),
                   deferred([=] { return page_end(*selection, page, size); })}));
}

http::Response list_response(const Call& call, json::array objects) {
  return list_response(
      call, [objects = std::move(objects), at = std::size_t{0}](const Visit<Item>& visit) mutable {
        if (at == objects.size()) return false;
        const json::object& object = objects[at++].as_object();
        visit({Fields(object).long_text("name", ""), [&] { return copy_of(object); }});
        return true;
      });
}

json::object first_item(const Call& call, Listing listing) {
  std::optional<json::object> first = Selection(call, std::move(listing), {.end = 1}).next();
  if (!first) throw not_found();
  return std::move(*first);
}

Writer whole_list(const Call& call, Listing listing, std::string_view except) {
  return list_writer(std::make_shared<Selection>(call, std::move(listing), Selection::Query()),
                     [except](json::object object) {
                       object.erase(except);
                       return object;
                     });
}

}  // namespace waybill::admin
