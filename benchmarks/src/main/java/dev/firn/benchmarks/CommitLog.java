package dev.firn.benchmarks;

import dev.firn.benchmarks.contenders.RunningService;
import dev.firn.benchmarks.measure.Samples;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** What the log of {@code firn run} says about its commits and compactions. */
final class CommitLog {
  private static final Pattern COMMIT =
      Pattern.compile("Committed ([\\d,]+) changes to .* in ([\\d,]+) ms\\.");
  private static final Pattern COMPACTION =
      Pattern.compile("Compacted public\\.\\S+: .* ([\\d,]+) bytes written\\.");
  private static final Pattern FAILURE = Pattern.compile("\\b(WARN|ERROR)\\b|Retrying in");

  private record Commit(long nanos, long changes, long milliseconds) {}

  private final List<Commit> commits = new ArrayList<>();
  private final List<String> failures = new ArrayList<>();
  private int compactions;
  private long compactedBytes;
  private int linesRead;

  /** Reads the lines that were not there the last time. */
  void catchUp(List<RunningService.Line> log) {
    for (RunningService.Line line : log.subList(linesRead, log.size())) {
      Matcher commit = COMMIT.matcher(line.text());
      Matcher compaction = COMPACTION.matcher(line.text());
      if (FAILURE.matcher(line.text()).find()) {
        failures.add(line.text());
      } else if (commit.find()) {
        commits.add(new Commit(line.nanos(), number(commit.group(1)), number(commit.group(2))));
      } else if (compaction.find()) {
        compactions++;
        compactedBytes += number(compaction.group(1));
      }
    }
    linesRead = log.size();
  }

  int commits() {
    return commits.size();
  }

  long changes() {
    return commits.stream().mapToLong(Commit::changes).sum();
  }

  int compactions() {
    return compactions;
  }

  long compactedBytes() {
    return compactedBytes;
  }

  /** Every warning, error and retry. */
  List<String> failures() {
    return failures;
  }

  /** The milliseconds that Firn reported, for so many commits from an index on. */
  Samples durations(int from, int count) {
    return new Samples(
        commits.subList(from, from + count).stream().mapToDouble(Commit::milliseconds));
  }

  /** The milliseconds since the commit before, which also hold whatever Firn did in between. */
  Samples gaps(int from, int count) {
    return new Samples(
        IntStream.range(from, from + count)
            .mapToDouble(i -> (commits.get(i).nanos - commits.get(i - 1).nanos) / 1e6));
  }

  private static long number(String text) {
    return Long.parseLong(text.replace(",", ""));
  }
}
