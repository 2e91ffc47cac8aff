// Calls the RecordIO classes of dmlc, which libmxnet.so exports.
//
//   read IN        prints the seconds that it takes to visit each record of 100 bytes
//   write IN OUT   the same for writing those records to OUT
//   split IN N     prints the number of records in each of N byte ranges
#include <dmlc/io.h>
#include <dmlc/recordio.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace {

struct Total {
  size_t records = 0, bytes = 0;
};

Total read_range(const char *path, unsigned range, unsigned ranges) {
  std::unique_ptr<dmlc::InputSplit> split(dmlc::InputSplit::Create(path, range, ranges, "recordio"));
  Total total;
  for (dmlc::InputSplit::Blob record; split->NextRecord(&record); total.records++) {
    total.bytes += record.size;
  }
  return total;
}

std::vector<std::string> load(const char *path) {
  std::unique_ptr<dmlc::Stream> stream(dmlc::Stream::Create(path, "r"));
  dmlc::RecordIOReader reader(stream.get());
  std::vector<std::string> records;
  for (std::string record; reader.NextRecord(&record);) records.push_back(record);
  return records;
}

void store(const char *path, const std::vector<std::string> &records) {
  std::unique_ptr<dmlc::Stream> stream(dmlc::Stream::Create(path, "w"));
  dmlc::RecordIOWriter writer(stream.get());
  for (const auto &record : records) writer.WriteRecord(record);
}

template <class Run>
void print_seconds(Run run) {
  const auto start = std::chrono::steady_clock::now();
  run();
  printf("%.6f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}

}  // namespace

int main(int count, char **arguments) {
  const std::string command = count > 2 ? arguments[1] : "";
  if (command == "read") {
    Total total;
    print_seconds([&] { total = read_range(arguments[2], 0, 1); });
    CHECK(total.records == load(arguments[2]).size() && total.bytes == 100 * total.records);
  } else if (command == "write" && count == 4) {
    const auto records = load(arguments[2]);
    print_seconds([&] { store(arguments[3], records); });
    CHECK(load(arguments[3]) == records && remove(arguments[3]) == 0);
  } else if (command == "split" && count == 4) {
    const unsigned ranges = std::stoul(arguments[3]);
    for (unsigned range = 0; range < ranges; range++) {
      printf("%zu\n", read_range(arguments[2], range, ranges).records);
    }
  } else {
    fprintf(stderr, "usage: read IN | write IN OUT | split IN N\n");
    return 2;
  }
}
