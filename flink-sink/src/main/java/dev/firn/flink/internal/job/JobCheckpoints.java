package dev.firn.flink.internal.job;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.Lake;
import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.checkpoint.CheckpointTable;
import dev.firn.engine.config.PipelineSettings;
import dev.firn.events.log.EventCheckpointNote;
import dev.firn.source.SourceNote;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.TableName;
import java.time.Instant;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.arrow.memory.BufferAllocator;

/** A pipeline's checkpoints, for a job that reads its events in place of the engine. */
public final class JobCheckpoints implements AutoCloseable {
  private final CheckpointTable checkpoints;

  /** Takes a pipeline that has had a {@link JobStart}. */
  public JobCheckpoints(PipelineSettings settings, Lake lake, BufferAllocator allocator) {
    this.checkpoints = CheckpointTable.open(settings, lake, allocator);
  }

  /** The position of the last checkpoint. */
  public static String position(PipelineSettings settings, Lake lake) {
    return CheckpointTable.last(lake, settings.name()).orElseThrow().position().text();
  }

  /** The tables of which events were passed before the last checkpoint. */
  public static Set<TableName> seenTables(PipelineSettings settings, Lake lake) {
    return EventCheckpointNote.fromJson(
            CheckpointTable.last(lake, settings.name()).orElseThrow().note().text())
        .seenTables();
  }

  /** What the log has stored with the last checkpoint. */
  public static JsonNode logNote(PipelineSettings settings, Lake lake) {
    return EventCheckpointNote.fromJson(
            CheckpointTable.last(lake, settings.name()).orElseThrow().note().text())
        .log();
  }

  public Checkpoint last() {
    return checkpoints.last().orElseThrow();
  }

  /** The snapshot that the last checkpoint has for a table, if it has one. */
  public Set<Long> snapshotOf(String table) {
    return checkpoints.snapshotOf(table);
  }

  /**
   * Stores a checkpoint, unless it says what the last one does.
   *
   * @param met the tables of which the job has passed events
   * @param logNote if present, takes the place of the last one
   */
  public void write(
      String position,
      Collection<Checkpoint.TableEntry> tables,
      Set<TableName> met,
      Optional<JsonNode> logNote) {
    EventCheckpointNote note =
        EventCheckpointNote.fromJson(last().note().text()).withSeenTables(met);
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
}
