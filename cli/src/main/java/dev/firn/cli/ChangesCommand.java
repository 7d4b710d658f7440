package dev.firn.cli;

import java.util.ArrayList;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import dev.firn.catalog.FirnException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import dev.firn.engine.internal.settings.PipelineSettings;
import java.io.PrintWriter;
import org.apache.iceberg.SnapshotRef;
import org.apache.iceberg.Table;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(name = "changes", description = "Print what changed in a table, commit by commit.")
final class ChangesCommand extends TableCommand {
  @Option(names = "--from", paramLabel = Moments.LABEL, description = "Start after this (default: the consumer's cursor, or with the oldest snapshot's rows).")
  @Nullable String from;

  @Option(names = "--to", paramLabel = Moments.LABEL, description = "End with this (default: the current snapshot).")
  @Nullable String to;

  @Option(names = "--consumer", paramLabel = "NAME", description = "Go on from this consumer's cursor, and move it once all is printed. A new one gets every row.")
  @Nullable String consumerName;

  @Option(names = "--no-advance", description = "Leave the consumer's cursor where it is.")
  boolean noAdvance;

  @Option(names = "--forget", description = "Remove the consumer, and print nothing.")
  boolean forget;

  @Option(names = "--net", description = "Each row's net change over the whole range.")
  boolean net;

  @Option(names = "--columns", split = ",", paramLabel = "COLUMN", description = "Only these columns, and only the changes that touch them.")
  List<String> columns = new ArrayList<>();

  @Override
  void execute(PipelineSettings settings, Table table, PrintWriter out) {
    ChangeFeed feed = ChangeFeed.of(table).select(columns).spillingTo(settings.cacheFolder());
    feed = net ? feed.net() : feed;
    FeedConsumer consumer = consumerName == null ? null : feed.consumer(consumerName);
    if (consumer == null && (noAdvance || forget)) {
      throw new FirnException.BadSettings("--no-advance and --forget need --consumer NAME.");
    }
    if (consumer != null && forget) {
      forget(consumer);
      return;
    }
    if (table.currentSnapshot() == null) { return; } long end = to == null ? table.currentSnapshot().snapshotId() : Moments.snapshotId(table, to);
    Changes changes = from != null ? feed.between(Moments.snapshotId(table, from), end) : consumer != null ? consumer.upTo(end) : feed.upTo(end);
    print(changes.schema(), changes::forEachRow, out);
    if (consumer != null && !noAdvance) {
      consumer.acknowledge(end);
    }
  }

  private void forget(FeedConsumer consumer) {
    if (noAdvance || from != null || to != null) {
      throw new FirnException.BadSettings("--forget cannot go with --from, --to or --no-advance.");
    }
    if (consumer.cursor().isEmpty()) {
      throw new FirnException.BadSettings(name + " has no consumer " + consumerName + ".");
    }
    consumer.forget();
  }
}
