package dev.firn.cli.internal.command;

import dev.firn.catalog.FirnException;
import dev.firn.cli.internal.output.RowOutput;
import dev.firn.cli.internal.process.DownstreamJob;
import dev.firn.cli.internal.process.StandardOutput;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.feed.ChangeFeed;
import dev.firn.feed.Changes;
import dev.firn.feed.FeedConsumer;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.Table;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "changes", description = "Print what changed in a table, commit by commit.")
public final class ChangesCommand extends TableCommand {
  @Option(
      names = "--from",
      paramLabel = SnapshotArgument.LABEL,
      description =
          "Start after this (default: the consumer's cursor, or with the oldest snapshot's rows).")
  @Nullable String from;

  @Option(
      names = "--to",
      paramLabel = SnapshotArgument.LABEL,
      description = "End with this (default: the current snapshot).")
  @Nullable String to;

  @Option(
      names = "--consumer",
      paramLabel = "NAME",
      description =
          "Go on from this consumer's cursor, and move it once all is on the terminal or in a file."
              + " A new one gets every row.")
  @Nullable String consumerName;

  @Option(
      names = "--exec",
      paramLabel = "COMMAND",
      description =
          "Run this shell command with the changes on its input. The cursor moves only if it exits"
              + " with 0.")
  @Nullable String command;

  @Option(names = "--no-advance", description = "Leave the cursor where it is, for firn ack.")
  boolean noAdvance;

  @Option(names = "--forget", description = "Remove the consumer, and print nothing.")
  boolean forget;

  @Option(names = "--net", description = "Each row's net change over the whole range.")
  boolean net;

  @Option(
      names = "--columns",
      split = ",",
      paramLabel = "COLUMN",
      description = "Only these columns, and only the changes that touch them.")
  List<String> columns = new ArrayList<>();

  @Mixin RowOutput output = new RowOutput();

  private @Nullable Long lastRowSnapshot;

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
    if (command != null && command.isBlank()) {
      throw new FirnException.BadSettings("--exec needs a command.");
    }
    boolean advances = consumer != null && !noAdvance;
    StandardOutput destination = advances && command == null ? requireSafeOutput() : null;
    if (table.currentSnapshot() == null) {
      return;
    }
    long end =
        to == null ? table.currentSnapshot().snapshotId() : SnapshotArgument.resolve(table, to);
    Long start = from == null ? null : SnapshotArgument.resolve(table, from);
    if (consumer != null) {
      consumer.hold(Set.of(end));
    }
    Changes changes;
    if (start != null) {
      changes = feed.between(start, end);
    } else {
      changes = consumer != null ? consumer.upTo(end) : feed.upTo(end);
    }
    if (command == null) {
      print(changes, out);
    } else {
      deliver(changes, command);
    }
    if (destination != null) {
      destination.sync();
    }
    if (consumer != null && advances) {
      consumer.acknowledge(end);
    } else if (consumer != null && lastRowSnapshot != null && lastRowSnapshot != end) {
      // That is the one that the job will give to firn ack.
      consumer.hold(Set.of(end, lastRowSnapshot));
    }
  }

  /**
   * Refuses a pipe, because a write to it does not show that the job behind it has stored the
   * changes.
   */
  private StandardOutput requireSafeOutput() {
    StandardOutput destination = StandardOutput.detect();
    if (destination == StandardOutput.PIPE || destination == StandardOutput.NOWHERE) {
      throw new FirnException.BadSettings(
          "The output is %s, so Firn cannot know whether a job has stored the changes. Nothing was printed. Add --exec 'COMMAND', which moves the cursor if the command succeeds. Or add --no-advance, and afterwards run, with the last row's __snapshot_id: firn ack %s --consumer %s SNAPSHOT"
              .formatted(
                  destination == StandardOutput.PIPE ? "a pipe" : "no terminal and no file",
                  name,
                  consumerName));
    }
    return destination;
  }

  private void deliver(Changes changes, String shellCommand) {
    try (DownstreamJob job = DownstreamJob.start(shellCommand)) {
      try {
        print(changes, job.input());
      } catch (FirnException.OutsideFailure e) {
        // If it was the job that stopped reading, its exit status says more.
        if (!job.input().checkError()) {
          throw e;
        }
      }
      job.finish();
    }
  }

  private void print(Changes changes, PrintWriter out) {
    output.print(
        changes.schema(),
        snapshotColumns(),
        printer ->
            changes.forEachRow(
                row -> {
                  lastRowSnapshot = (Long) row.get(row.size() - 1);
                  printer.accept(row);
                }),
        out);
  }

  private void forget(FeedConsumer consumer) {
    if (noAdvance || from != null || to != null || command != null) {
      throw new FirnException.BadSettings(
          "--forget cannot go with --from, --to, --exec or --no-advance.");
    }
    if (consumer.cursor().isEmpty()) {
      throw new FirnException.BadSettings(name + " has no consumer " + consumerName + ".");
    }
    consumer.forget();
  }
}
