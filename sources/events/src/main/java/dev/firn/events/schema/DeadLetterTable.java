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
import java.util.List;
import java.util.stream.IntStream;
import org.apache.iceberg.types.Type;
import org.apache.iceberg.types.Types;
import org.apache.iceberg.util.DateTimeUtil;

/**
 * Bad events as the rows of one more table. Its key is their place in the log, so however often one
 * is met, it is there once.
 */
public final class DeadLetterTable {
  /** How much is kept of a record that is too large to be read. */
  private static final int MAX_OVERSIZED_BYTES = 1 << 20;

  private static final Fields COLUMNS =
      new Fields()
          .add("generation", Types.IntegerType.get())
          .add("place", Types.StringType.get())
          .add("found_at", Types.TimestampType.withZone())
          .add("source_table", Types.StringType.get())
          .add("reason", Types.StringType.get())
          .add("record_key", Types.BinaryType.get())
          .add(DeadLetterNaming.RECORD_COLUMN, Types.BinaryType.get());

  public static final InferredSchema SCHEMA =
      new InferredSchema(
          IntStream.range(0, COLUMNS.size())
              .mapToObj(
                  i ->
                      new InferredSchema.Column(
                          i + 1,
                          COLUMNS.name(i),
                          FieldType.declared((Type) requireNonNull(COLUMNS.value(i)))))
              .toList(),
          List.of("generation", "place"));

  private final PipelineRules pipeline;
  private final long generation;

  /** Takes the generation of the log, within which a place means one record. */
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
    // Whatever table it names, that may be a hiding table under a new name.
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
      row.add("record_key", message.key() == null ? null : ByteBuffer.wrap(message.key()))
          .add(
              DeadLetterNaming.RECORD_COLUMN,
              ByteBuffer.wrap(
                  message.bytes(),
                  message.from(),
                  message.length() > RawMessage.MAX_BYTES
                      ? MAX_OVERSIZED_BYTES
                      : message.length()));
    }
    return new ChangeEvent(
        table(),
        ChangeEvent.Kind.INSERT,
        Fields.NONE,
        row,
        SCHEMA.key(),
        new ChangeOrigin(DateTimeUtil.microsFromInstant(now), null, null, null));
  }
}
