#include "store/checkpoint.h"

#include "store/file_names.h"

namespace waybill::store {
namespace {

std::vector<std::uint64_t> numbers_of(const RunList& runs) {
  std::vector<std::uint64_t> numbers;
  for (const auto& run : runs) numbers.push_back(run->number());
  return numbers;
}

}  // namespace

std::string Checkpoint::name() const { return FileName{FileKind::checkpoint, number}.text(); }

void Checkpoint::write(Disk& disk) const {
  Encoder out;
  out.value(header);
  out.text(*catalog);
  live->durable.encode(out);
  out.array(attempts);
  out.array(live_bytes);
  out.text(lists);
  out.array(numbers_of(list_runs));
  out.array(numbers_of(key_runs));
  std::string bytes = out.finish();
  bytes += bytes_of(checksum(bytes));

  const auto partial = FileName{FileKind::partial, number}.text();
  const auto file = disk.create(partial);
  file->write(0, bytes);
  file->sync();
  if (!list_runs.empty() || !key_runs.empty()) disk.sync();  // Their names come first.
  disk.rename(partial, name());
  disk.sync();
}

Checkpoint Checkpoint::read(Disk& disk, std::uint64_t number, const OpenRun& open_run) {
  Checkpoint checkpoint{number};
  const auto name = checkpoint.name();
  const auto file = disk.open(name);
  std::string bytes(file->size(), '\0');
  file->read(0, bytes);
  if (bytes.size() < sizeof(Header) + sizeof(std::uint32_t)) report_damage(name, "is cut short");

  const auto covered = std::string_view(bytes).substr(0, bytes.size() - sizeof(std::uint32_t));
  Decoder in(covered, name);
  checkpoint.header = in.value<Header>();
  // The version comes first, since a later format may keep its checksum elsewhere.
  if (checkpoint.header.magic == Header().magic) {
    require_known_format(checkpoint.header.version, name);
  }
  if (checksum(covered) != load<std::uint32_t>(&bytes[covered.size()])) {
    report_damage(name, "has a bad checksum");
  }
  checkpoint.catalog = std::make_shared<const std::string>(in.text());
  checkpoint.live = std::make_shared<const Liveness>(Liveness{IdSet::decode(in), {}});
  checkpoint.attempts = in.array<Attempts>();
  checkpoint.live_bytes = in.array<SegmentUse>();
  checkpoint.lists = in.text();
  for (RunList* runs : {&checkpoint.list_runs, &checkpoint.key_runs}) {
    for (const auto run : in.array<std::uint64_t>()) runs->push_back(open_run(run));
  }
  return checkpoint;
}

}  // namespace waybill::store
