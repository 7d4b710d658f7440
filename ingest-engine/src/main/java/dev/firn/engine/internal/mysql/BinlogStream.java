package dev.firn.engine.internal.mysql;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.source.ChangeStream;
import dev.firn.engine.internal.source.OutOfStep;
import dev.firn.engine.internal.source.SourcePosition;
import dev.firn.engine.internal.source.Subscription;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Origin;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The binlog as a change stream.
 *
 * <p>When it meets something that a table cannot follow, it delivers no more, but reads on for a
 * few seconds for the like. It then tells the {@link SchemaHistory} of them all and gives up, so
 * that one new plan copies every table that needs it.
 */
final class BinlogStream implements ChangeStream, LogReader.Listener {
  /** However many tables there are, batches that are not full hold about this much at most. */
  private static final long HELD_BYTES = 16 << 20;

  private static final int EVENTS_PER_ADVANCE = 1000;
  private static final Duration LONGEST_SURVEY = Duration.ofSeconds(3);

  private final Server server;
  private final SchemaHistory history;
  private final Position start;
  private final Map<TableName, TableDecoder> decoders = new LinkedHashMap<>();
  private final Hazards hazards;
  private final Map<TableName, String> rewritten = new LinkedHashMap<>();
  private final Set<TableName> altered = new LinkedHashSet<>();
  private @Nullable LogReader reader;
  private @Nullable Progress limit;
  private @Nullable Progress surveyEnd;
  private @Nullable Begin last;
  private Origin origin = new Origin(0, null, null, null);
  private long surveyDeadline;
  private long changes;
  private long heldBytes;

  BinlogStream(
      Server server, SchemaHistory history, Position start, List<Subscription> subscriptions) {
    this.server = server;
    this.history = history;
    this.start = start;
    for (Subscription subscription : subscriptions) {
      TableDecoder decoder = new TableDecoder(server, subscription, start.progress());
      decoders.put(decoder.table().catalog().logName(), decoder);
    }
    this.hazards =
        new Hazards(server, decoders.values().stream().map(TableDecoder::table).toList());
  }

  @Override
  public void stopAt(@Nullable SourcePosition position) {
    limit = position == null ? null : server.progress(position.text());
  }

  @Override
  public Place advance(Duration wait) {
    if (surveyEnd == null && limit != null && progress().covers(limit)) {
      return Place.AT_LIMIT;
    }
    if (reader == null) {
      reader =
          new LogReader(
              server, start.progress(), true, this, PreparedXa.forRows(server, this::wants));
    }
    LogReader log = reader;
    log.keepWithin(limit);
    int events = 0;
    while (log.next(events == 0 ? wait : Duration.ZERO)
        && log.isInside()
        && events < EVENTS_PER_ADVANCE) {
      events++;
    }
    if (!isUpset()) {
      return log.isInside() ? Place.INSIDE_TRANSACTION : Place.BETWEEN_TRANSACTIONS;
    }
    if (surveyEnd == null) {
      surveyDeadline = System.nanoTime() + LONGEST_SURVEY.toNanos();
      surveyEnd = limit != null ? limit : server.mark(!(start.progress() instanceof Coordinates));
    }
    if ((log.isInside() || !progress().covers(surveyEnd))
        && System.nanoTime() - surveyDeadline < 0) {
      return Place.INSIDE_TRANSACTION;
    }
    rewritten.forEach(history::noteRewritten);
    altered.forEach(history::noteAltered);
    TableName first =
        Stream.concat(rewritten.keySet().stream(), altered.stream()).findFirst().orElseThrow();
    throw new OutOfStep(first, rewritten.getOrDefault(first, "its columns have changed"));
  }

  @Override
  public SourcePosition position() {
    return new SourcePosition(new Position(start.era(), progress()).toString());
  }

  Optional<Coordinates> lastEnd() {
    return Optional.ofNullable(reader).flatMap(LogReader::lastEnd);
  }

  @Override
  public long changes() {
    return changes;
  }

  @Override
  public void flush() {
    heldBytes = 0;
    decoders.values().forEach(TableDecoder::flush);
  }

  /** The server keeps its log for a time, whoever has read it. */
  @Override
  public void acknowledge(SourcePosition position) {}

  @Override
  public void close() {
    decoders.values().forEach(TableDecoder::close);
    if (reader != null) {
      reader.close();
    }
  }

  @Override
  public boolean wants(TableName table) {
    return hazards.wants(table);
  }

  @Override
  public void rows(Begin transaction, RowsEvent rows) {
    hazards.inspect(rows, (table, cause) -> spoil(transaction, table, cause));
    TableDecoder decoder = decoders.get(rows.map().name());
    if (decoder != null && !isUpset() && decoder.lacks(transaction)) {
      changes += decoder.rows(transaction, origin(transaction), rows);
      heldBytes += rows.size();
      if (heldBytes > HELD_BYTES) {
        flush();
      }
    }
  }

  @Override
  public void effect(Begin transaction, Effect effect) {
    hazards.inspect(transaction, effect, (table, cause) -> spoil(transaction, table, cause));
    if (effect.replacesTable()) {
      // Its next description has to give it another identity, even if the columns are the same.
      decoders.forEach(
          (name, replaced) -> {
            if (effect.concerns(name) && replaced.lacks(transaction)) {
              altered.add(replaced.table().name());
            }
          });
    }
    TableDecoder decoder = decoders.get(effect.table());
    boolean truncates = effect.kind() == Effect.Kind.TRUNCATE;
    if (decoder == null
        || !decoder.lacks(transaction)
        || !(truncates || effect.kind() == Effect.Kind.ALTER_COLUMNS)) {
      return;
    }
    if (decoder.isReadBack(transaction)) {
      spoil(
          transaction,
          decoder.table(),
          "it was " + (truncates ? "truncated" : "altered") + " during its copy");
    } else if (!truncates && !decoder.alter(transaction)) {
      altered.add(decoder.table().name());
    } else if (truncates && !isUpset()) {
      decoder.truncate(origin(transaction));
      changes++;
    }
  }

  private void spoil(Begin transaction, MySqlTable table, String cause) {
    TableDecoder decoder = requireNonNull(decoders.get(table.catalog().logName()));
    if (decoder.lacks(transaction)
        && decoder.isReadBack(transaction)
        && cause.endsWith(Hazards.CASCADED)) {
      throw OutOfStep.forGood(
          table.name(),
          "its copy was interrupted, and meanwhile "
              + cause
              + ". Its copy has to run through at once");
    }
    if (decoder.lacks(transaction)) {
      rewritten.putIfAbsent(table.name(), cause);
    }
  }

  private boolean isUpset() {
    return !rewritten.isEmpty() || !altered.isEmpty();
  }

  private Progress progress() {
    return reader == null ? start.progress() : reader.position();
  }

  private Origin origin(Begin transaction) {
    if (!transaction.equals(last)) {
      last = transaction;
      origin = transaction.origin();
    }
    return origin;
  }
}
