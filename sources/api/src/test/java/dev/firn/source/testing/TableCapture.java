package dev.firn.source.testing;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.ObjectMapper;
import dev.firn.columnar.batch.ChangeBatch;
import dev.firn.source.ChangeStream;
import dev.firn.source.Source;
import dev.firn.source.SourceContext;
import dev.firn.source.SourceFactory;
import dev.firn.source.SourceMonitor;
import dev.firn.source.SourcePosition;
import dev.firn.source.SourceSettings;
import dev.firn.source.SourceSnapshot;
import dev.firn.source.TableSubscription;
import dev.firn.source.ability.SupportsTableCapture;
import dev.firn.source.config.ConfigNode;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.Projection;
import dev.firn.source.table.RowCondition;
import dev.firn.source.table.SchemaDiff;
import dev.firn.source.table.SourceColumn;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Copies and streams the one table of a database, with a new connection for each step, as
 * successive runs of the engine would. Rows are lists of an operation and its values.
 */
public final class TableCapture extends SingleTableReceiver {
  private final SourceContext context;
  private final List<List<Object>> rows = new ArrayList<>();

  /**
   * @param keys the keys and values of {@code source} in a pipeline file
   */
  public TableCapture(SourceFactory factory, String pipeline, Map<String, String> keys) {
    this(factory, pipeline, keys, SourceMonitor.NONE);
  }

  public TableCapture(
      SourceFactory factory, String pipeline, Map<String, String> keys, SourceMonitor monitor) {
    Path unused = Path.of("");
    SourceSettings settings =
        factory.read(
            ConfigNode.of("firn.yaml", "source", new ObjectMapper().valueToTree(keys)), unused);
    TableRule all = TableRule.plain("*", null, SchemaCompatibility.FULL, "firn.yaml");
    context =
        new SourceContext(
            pipeline,
            settings,
            List.of(all),
            unused,
            unused,
            Long.MAX_VALUE,
            3,
            () -> state,
            monitor);
  }

  public Source connect() {
    return context.source().connect(context);
  }

  /** Starts the log, and returns the table's rows as of its start. */
  public List<List<Object>> copy() {
    try (Source source = connect()) {
      SourceTable table = plan(source);
      try (SourceSnapshot snapshot = source.restartLog()) {
        snapshot.read(
            projection,
            RowCondition.ALL_ROWS,
            this::newBatch,
            batch -> {
              accept(batch);
              return newBatch();
            });
        return commit(source, table, snapshot.position());
      }
    }
  }

  /** Returns the changes since the last step. It fails if the table would need another copy. */
  public List<List<Object>> stream() {
    try (Source source = connect()) {
      SourceTable table = plan(source);
      TableFingerprint stored = state.fingerprints().get(table.name());
      assertThat(table.diffSince(stored)).isEqualTo(SchemaDiff.NONE);
      SourcePosition from = state.position().orElseThrow();
      SourcePosition end = source.currentPosition();
      TableSubscription subscription =
          new TableSubscription(projection, from, stored, Optional.empty(), this);
      try (ChangeStream stream = source.openStream(from, List.of(subscription))) {
        stream.stopAt(end);
        Instant deadline = Instant.now().plus(TIMEOUT);
        while (stream.advance(Duration.ofMillis(100)) != ChangeStream.ReadState.AT_LIMIT) {
          assertThat(Instant.now()).as("the time by which %s is reached", end).isBefore(deadline);
        }
        stream.flush();
        return commit(source, table, stream.position());
      }
    }
  }

  /** Leaves out the column of rescued values. */
  @Override
  public void accept(ChangeBatch batch) {
    try (batch) {
      BatchRows.of(batch).forEach(row -> rows.add(row.subList(0, row.size() - 1)));
    }
  }

  private SourceTable plan(Source source) {
    source.lock();
    assertThat(source.logState().flatMap(Source.LogState::broken)).isEmpty();
    if (source instanceof SupportsTableCapture capture) {
      capture.setCapturedTables(source.describeTables(name -> true));
    }
    SourceTable table = source.describeTables(name -> true).get(0);
    List<Projection.Output> outputs = new ArrayList<>();
    for (SourceColumn column : table.columns()) {
      outputs.add(new Projection.Output(column, column.type(), null, outputs.size()));
    }
    projection = new Projection(table, outputs);
    rows.clear();
    return table;
  }

  private List<List<Object>> commit(Source source, SourceTable table, SourcePosition position) {
    checkpoint(source, Optional.of(table), position);
    return List.copyOf(rows);
  }
}
