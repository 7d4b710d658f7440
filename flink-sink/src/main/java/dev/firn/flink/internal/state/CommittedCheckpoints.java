package dev.firn.flink.internal.state;

import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The last checkpoint that each of the latest jobs has committed to a table, as the table property
 * {@code job:checkpoint,…}. It tells whether a savepoint's files are committed, whoever has written
 * since.
 */
public final class CommittedCheckpoints {
  private static final int MAX_JOBS = 50;

  private CommittedCheckpoints() {}

  /** Zero if none. */
  public static long lastOf(Map<String, String> properties, String pipeline, String job) {
    return entries(properties, pipeline)
        .filter(entry -> entry.startsWith(job + ":"))
        .mapToLong(entry -> Long.parseLong(entry.substring(job.length() + 1)))
        .findFirst()
        .orElse(0);
  }

  /** The property with one more checkpoint recorded. */
  public static Map<String, String> with(
      Map<String, String> properties, String pipeline, String job, long checkpoint) {
    return Map.of(
        key(pipeline),
        Stream.concat(
                Stream.of(job + ":" + checkpoint),
                entries(properties, pipeline).filter(entry -> !entry.startsWith(job + ":")))
            .limit(MAX_JOBS)
            .collect(Collectors.joining(",")));
  }

  private static Stream<String> entries(Map<String, String> properties, String pipeline) {
    return Stream.ofNullable(properties.get(key(pipeline)))
        .flatMap(text -> Stream.of(text.split(",", -1)));
  }

  private static String key(String pipeline) {
    return "firn.pipeline." + pipeline + ".jobs";
  }
}
