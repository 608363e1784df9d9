#include "store/checkpoint.h"

#include "store/correction.h"
#include "store/file_names.h"

namespace waybill::store {
namespace {

std::vector<std::uint64_t> numbers_of(const RunList& runs) {
  std::vector<std::uint64_t> numbers;
  for (const auto& run : runs) numbers.push_back(run->number());
  return numbers;
}

constexpr std::size_t kCheckpointTrailerBytes = sizeof(std::uint32_t);

/// What follows the header, up to the checksum.
std::string_view checkpoint_content(std::string_view bytes) {
  bytes.remove_suffix(kCheckpointTrailerBytes);
  return bytes.substr(sizeof(Checkpoint::Header));
}

/// Reads the file into `bytes`, and returns what it has corrected there.
Flip read_checkpoint_file(File& file, std::string_view name, std::string& bytes) {
  using Header = Checkpoint::Header;
  bytes.resize(file.size());
  file.read(0, bytes);
  if (bytes.size() < sizeof(Header) + kCheckpointTrailerBytes) report_damage(name, "is cut short");
  const auto flip = correct_with_trailer(bytes, [&bytes] {
    const auto header = load<Header>(bytes.data());
    const auto second = second_if_any(header.version, header.second_checksum);
    return second ? second_checksum(checkpoint_content(bytes)) == *second
                  : is_short_span(bytes.size());
  });
  // The version comes first, since a later format may keep its checksum elsewhere.
  if (const auto header = load<Header>(bytes.data()); header.magic == Header().magic) {
    require_known_format(header.version, name);
  }
  if (!flip) report_damage(name, "has a bad checksum");
  return *flip;
}

}  // namespace

FileCheck check_of_checkpoint(std::string name, std::shared_ptr<File> file) {
  return {name, [name, file](std::uint64_t /*from*/) {
            Findings findings{.file = file, .done = true};
            std::string bytes;
            try {
              const Flip flip = read_checkpoint_file(*file, name, bytes);
              if (flip.bits != 0) findings.corrections.push_back({flip.at, {bytes[flip.at]}});
            } catch (const Damage& damage) {
              findings.failure = damage.finding();
              findings.replaceable = true;
            }
            findings.bytes_checked = bytes.size();
            return findings;
          }};
}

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
  put(&bytes[offsetof(Header, second_checksum)],
      second_checksum(std::string_view(bytes).substr(sizeof header)));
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
  std::string bytes;
  read_checkpoint_file(*disk.open(name), name, bytes);
  checkpoint.header = load<Header>(bytes.data());
  Decoder in(checkpoint_content(bytes), name);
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
