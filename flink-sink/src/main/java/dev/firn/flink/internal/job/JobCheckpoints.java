package dev.firn.flink.internal.job;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.Checkpoint.TableEntry;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.TableName;
import dev.firn.writer.maintenance.CheckpointPins;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** The pipeline's checkpoints in the lake, as a Flink job reads and writes them. */
public final class JobCheckpoints implements AutoCloseable {
  private final CheckpointTable checkpoints;

  /** Takes a pipeline that has had a {@link JobStart}. */
  public JobCheckpoints(SubtaskContext context) {
    this.checkpoints =
        CheckpointTable.open(context.settings(), context.lake(), context.allocator());
  }

  /** The position of the last checkpoint. */
  public static String position(SubtaskContext context) {
    return last(context).position().text();
  }

  /** What the source stored with the last checkpoint. */
  public static EventCheckpointNote lastNote(SubtaskContext context) {
    return EventCheckpointNote.fromJson(last(context).note().text());
  }

  public Checkpoint last() {
    return checkpoints.last().orElseThrow();
  }

  public CheckpointPins pinsOf(String table) {
    return checkpoints.pinsOf(table);
  }

  /**
   * Stores a checkpoint, unless it says what the last one does.
   *
   * @param seenTables the tables for which the job has read events
   * @param logNote if present, takes the place of the last one
   */
  public void write(
      String position,
      Collection<TableEntry> tables,
      Set<TableName> seenTables,
      Optional<JsonNode> logNote) {
    EventCheckpointNote note =
        EventCheckpointNote.fromJson(last().note().text()).withSeenTables(seenTables);
    checkpoints.writeIfNew(
        new Checkpoint(
            new SourcePosition(position),
            Instant.now(),
            List.copyOf(tables),
            "",
            Optional.empty(),
            new SourceNote(logNote.map(note::withLog).orElse(note).toJson())));
  }

  @Override
  public void close() {
    checkpoints.close();
  }

  private static Checkpoint last(SubtaskContext context) {
    return CheckpointTable.last(context.lake(), context.pipeline()).orElseThrow();
  }
}
