package dev.firn.examples;

import dev.firn.catalog.Lake;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import java.io.IOException;
import java.io.StringReader;
import java.io.Writer;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.TreeMap;
import org.apache.iceberg.Table;
import org.apache.iceberg.catalog.TableIdentifier;

/**
 * A downstream job: keeps the revenue of {@code public.orders} by status, from the change feed
 * alone.
 *
 * <p>It stores the totals and the snapshot that they reflect in one file, which it replaces in one
 * step, so every change counts exactly once wherever the job dies. Its consumer only tells Firn
 * what to keep for it.
 */
final class RevenueJob {
  private static final String SNAPSHOT = "snapshot";
  private static final String REVENUE = "revenue.";

  private RevenueJob() {}

  /** Takes the lake's folder and the file to keep the totals in. */
  public static void main(String[] arguments) throws IOException {
    update(Path.of(arguments[0]), Path.of(arguments[1]))
        .forEach((status, revenue) -> System.out.println(status + " " + revenue));
  }

  /** Brings the totals up to date, and returns them. */
  private static Map<String, BigDecimal> update(Path lakeFolder, Path stateFile)
      throws IOException {
    Properties state = new Properties();
    if (Files.exists(stateFile)) {
      state.load(new StringReader(Files.readString(stateFile)));
    }
    Map<String, BigDecimal> totals = new TreeMap<>();
    state.stringPropertyNames().stream()
        .filter(key -> key.startsWith(REVENUE))
        .forEach(
            key ->
                totals.put(
                    key.substring(REVENUE.length()), new BigDecimal(state.getProperty(key))));

    try (Lake lake = Lake.embedded(lakeFolder)) {
      Table orders = lake.catalog().loadTable(TableIdentifier.of("public", "orders"));
      long now = orders.currentSnapshot().snapshotId();
      ChangeFeed feed = ChangeFeed.of(orders).select(List.of("status", "total")).net();
      Long saved = state.containsKey(SNAPSHOT) ? Long.valueOf(state.getProperty(SNAPSHOT)) : null;
      // Wherever this run dies, the next starts at one of these two, so neither may be thinned.
      FeedConsumer consumer = feed.consumer("revenue");
      consumer.hold(saved == null || saved == now ? Set.of(now) : Set.of(saved, now));
      Changes changes = saved == null ? feed.upTo(now) : feed.between(saved, now);
      changes.forEachRow(
          change -> {
            BigDecimal total =
                change.get(1) instanceof BigDecimal amount ? amount : BigDecimal.ZERO;
            boolean leaves =
                Set.of("update_preimage", "delete").contains(String.valueOf(change.get(2)));
            totals.merge(
                String.valueOf(change.get(0)), leaves ? total.negate() : total, BigDecimal::add);
          });
      totals.values().removeIf(total -> total.signum() == 0);

      save(totals, now, stateFile);
      consumer.acknowledge(now);
    }
    return totals;
  }

  private static void save(Map<String, BigDecimal> totals, long snapshotId, Path file)
      throws IOException {
    Properties state = new Properties();
    state.setProperty(SNAPSHOT, Long.toString(snapshotId));
    totals.forEach((status, total) -> state.setProperty(REVENUE + status, total.toPlainString()));
    Path next = file.resolveSibling(file.getFileName() + ".new");
    try (Writer out =
        Files.newBufferedWriter(
            next,
            StandardOpenOption.CREATE,
            StandardOpenOption.TRUNCATE_EXISTING,
            StandardOpenOption.SYNC)) {
      state.store(out, null);
    }
    Files.move(next, file, StandardCopyOption.ATOMIC_MOVE);
  }
}
