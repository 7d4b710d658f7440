package dev.firn.events.schema;

import static java.util.Objects.requireNonNull;

import dev.firn.columnar.batch.ChangeOrigin;
import dev.firn.events.format.BadEventException;
import dev.firn.events.format.ChangeEvent;
import dev.firn.events.format.FieldType;
import dev.firn.events.format.Fields;
import dev.firn.events.format.RawMessage;
import dev.firn.events.log.LogRecord;
import dev.firn.source.PipelineRules;
import dev.firn.source.config.DeadLetterNaming;
import dev.firn.source.config.SchemaCompatibility;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.TableName;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * Turns bad events into rows of the dead-letter table. Its key is the event's location in the log,
 * so an event that is read twice is stored once.
 */
public final class DeadLetterTable {
  /** How much is kept of a record that is too large to be read. */
  private static final int MAX_OVERSIZED_BYTES = 1 << 20;

  public static final InferredSchema SCHEMA =
      new InferredSchema(
          List.of(
              column(1, "generation", Types.IntegerType.get()),
              column(2, "place", Types.StringType.get()),
              column(3, "found_at", Types.TimestampType.withZone()),
              column(4, "source_table", Types.StringType.get()),
              column(5, "reason", Types.StringType.get()),
              column(6, "record_key", Types.BinaryType.get()),
              column(7, DeadLetterNaming.RECORD_COLUMN, Types.BinaryType.get())),
          List.of("generation", "place"));

  private final PipelineRules pipeline;
  private final long generation;

  /**
   * @param generation of the log; a location identifies a record only within one generation
   */
  public DeadLetterTable(PipelineRules pipeline, long generation) {
    this.pipeline = pipeline;
    this.generation = generation;
  }

  public static TableRule rule(String pipeline) {

    return TableRule.plain(
        DeadLetterNaming.name(pipeline).toString(),
        DeadLetterNaming.id(pipeline),
        SchemaCompatibility.NONE,
        "source.on-bad-event");
  }

  public TableName table() {
    return DeadLetterNaming.name(pipeline.name());
  }

  public ChangeEvent toEvent(LogRecord record, BadEventException bad) {
    RawMessage message = requireNonNull(record.message());
    // The event may be of a table that hides columns, under a name that no rule matches yet.
    boolean withheld = pipeline.hidesColumns();
    Instant now = Instant.now().truncatedTo(ChronoUnit.MICROS);
    Fields row =
        new Fields()
            .add("generation", generation)
            .add("place", record.location())
            .add("found_at", now)
            .add("source_table", bad.table().map(TableName::toString).orElse(null))
            .add(
                "reason",
                bad.reason()
                    + (withheld
                        ? ". Its bytes are left out, as they may hold an excluded or masked value"
                        : ""));
    if (!withheld) {
      int length = message.length() > RawMessage.MAX_BYTES ? MAX_OVERSIZED_BYTES : message.length();
      // A copy, since the event may be kept for longer than the reader's buffer.
      byte[] bytes = Arrays.copyOfRange(message.bytes(), message.from(), message.from() + length);
      row.add("record_key", message.key() == null ? null : ByteBuffer.wrap(message.key()))
          .add(DeadLetterNaming.RECORD_COLUMN, ByteBuffer.wrap(bytes));
    }
    return new ChangeEvent(
        table(),
        ChangeEvent.Kind.INSERT,
        Fields.NONE,
        row,
        SCHEMA.key(),
        new ChangeOrigin(DateTimeUtil.microsFromInstant(now), null, null, null));
  }

  private static InferredSchema.Column column(int id, String name, Type type) {
    return new InferredSchema.Column(id, name, FieldType.declared(type));
  }
}
