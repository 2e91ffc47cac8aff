// Calls the RecordIO classes of dmlc, which libmxnet.so exports.
//
//   time IN OUT    times reading IN, and writing its records to OUT
//   split IN N     prints the number of records in each of N byte ranges
#include <dmlc/io.h>
#include <dmlc/recordio.h>

#include <algorithm>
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

template <class Run, class Check>
void report(const char *workload, Run run, Check check) {
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;
  Seconds best = Seconds::max(), spent{0};
  // As often and as long as feedline's side, since the best of more runs is better.
  for (int round = 0; round < 3 || spent.count() < 0.5; round++) {
    const auto start = Clock::now();
    run();
    const Seconds time = Clock::now() - start;
    best = std::min(best, time);
    spent += time;
    CHECK(check()) << workload << " gave a wrong result";
  }
  printf("%s\tdmlc\t%.6f\n", workload, best.count());
}

void time_both(const char *in, const char *out) {
  const auto records = load(in);
  Total total;
  report(
      "raw100-read", [&] { total = read_range(in, 0, 1); },
      [&] { return total.records == records.size() && total.bytes == 100 * records.size(); });
  report(
      "raw100-write", [&] { store(out, records); },
      [&] { return load(out) == records && remove(out) == 0; });
}

}  // namespace

int main(int count, char **arguments) {
  const std::string command = count == 4 ? arguments[1] : "";
  if (command == "time") {
    time_both(arguments[2], arguments[3]);
  } else if (command == "split") {
    const unsigned ranges = std::stoul(arguments[3]);
    for (unsigned range = 0; range < ranges; range++) {
      printf("%zu\n", read_range(arguments[2], range, ranges).records);
    }
  } else {
    fprintf(stderr, "usage: time IN OUT | split IN N\n");
    return 2;
  }
}
