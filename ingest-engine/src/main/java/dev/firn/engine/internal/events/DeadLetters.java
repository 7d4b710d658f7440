package dev.firn.engine.internal.events;

import static java.util.Objects.requireNonNull;

import dev.firn.engine.internal.events.format.BadEvent;
import dev.firn.engine.internal.events.format.ChangeEvent;
import dev.firn.engine.internal.events.format.FieldType;
import dev.firn.engine.internal.events.format.Fields;
import dev.firn.engine.internal.events.format.Message;
import dev.firn.engine.internal.events.log.LogRecord;
import dev.firn.engine.internal.events.shape.Shape;
import dev.firn.engine.internal.settings.Compatibility;
import dev.firn.engine.internal.settings.DeadLetterTable;
import dev.firn.engine.internal.settings.PipelineRules;
import dev.firn.engine.internal.settings.TableRule;
import dev.firn.engine.internal.source.TableName;
import dev.firn.writer.internal.Origin;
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
public final class DeadLetters {
  /** How much is kept of a record that is too large to be read. */
  private static final int KEPT_OF_OVERSIZED = 1 << 20;

  private static final Fields COLUMNS =
      new Fields()
          .add("generation", Types.IntegerType.get())
          .add("place", Types.StringType.get())
          .add("found_at", Types.TimestampType.withZone())
          .add("source_table", Types.StringType.get())
          .add("reason", Types.StringType.get())
          .add("record_key", Types.BinaryType.get())
          .add(DeadLetterTable.RECORD_COLUMN, Types.BinaryType.get());

  public static final Shape SHAPE =
      new Shape(
          IntStream.range(0, COLUMNS.size())
              .mapToObj(
                  i ->
                      new Shape.Column(
                          i + 1,
                          COLUMNS.name(i),
                          FieldType.declared((Type) requireNonNull(COLUMNS.value(i)))))
              .toList(),
          List.of("generation", "place"));

  private final PipelineRules pipeline;
  private final long generation;

  /** Takes the generation of the log, within which a place means one record. */
  public DeadLetters(PipelineRules pipeline, long generation) {
    this.pipeline = pipeline;
    this.generation = generation;
  }

  static TableRule rule(String pipeline) {

    return TableRule.plain(
        DeadLetterTable.name(pipeline).toString(),
        DeadLetterTable.id(pipeline),
        Compatibility.NONE,
        "source.on-bad-event");
  }

  TableName table() {
    return DeadLetterTable.name(pipeline.name());
  }

  public ChangeEvent letter(LogRecord record, BadEvent bad) {
    Message message = requireNonNull(record.message());
    // Whatever table it names, that may be a hiding table under a new name.
    boolean withheld = pipeline.hidesColumns();
    Instant now = Instant.now().truncatedTo(ChronoUnit.MICROS);
    Fields row =
        new Fields()
            .add("generation", generation)
            .add("place", record.place())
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
              DeadLetterTable.RECORD_COLUMN,
              ByteBuffer.wrap(
                  message.bytes(),
                  message.from(),
                  message.length() > Message.MOST_BYTES ? KEPT_OF_OVERSIZED : message.length()));
    }
    return new ChangeEvent(
        table(),
        ChangeEvent.Kind.INSERT,
        Fields.NONE,
        row,
        SHAPE.key(),
        new Origin(DateTimeUtil.microsFromInstant(now), null, null, null));
  }
}
