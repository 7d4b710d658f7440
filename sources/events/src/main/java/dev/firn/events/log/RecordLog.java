package dev.firn.events.log;

import com.fasterxml.jackson.databind.JsonNode;
import dev.firn.catalog.FirnException;
import dev.firn.source.table.TableName;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Records that can be read again from a position. Thread-safe.
 *
 * <p>It is first either restored from a checkpoint, or started. Where a method takes the
 * checkpoint's position, that is the latest one.
 */
public interface RecordLog extends AutoCloseable {
  /** Reads records in order, on one thread. */
  interface Reader extends AutoCloseable {
    /** Hands over some records, waiting at most so long. Returns false once there are no more. */
    boolean poll(Duration wait, Consumer<LogRecord> receiver);

    @Override
    void close();
  }

  /** Names the kind of log. The positions of different kinds cannot be compared. */
  String kind();

  /** The lines of {@link dev.firn.source.Source#identity}. */
  default List<String> identities() {
    return List.of(kind());
  }

  LogCursor cursor(String position);

  boolean covers(String position, String other);

  default String earliest(String left, String right) {
    return covers(left, right) ? right : left;
  }

  void restore(String checkpoint, JsonNode note);

  /** Starts anew from the log as it is now, whatever it has lost, and returns its start. */
  String restart();

  /** What to store with a checkpoint. */
  JsonNode note(String checkpoint);

  State state(String checkpoint);

  /** Where to stop in order to read all that there is now. A reader may end short of it. */
  String end(String checkpoint);

  /** Whether it still has every record that it has had since the pipeline began. */
  boolean isWhole(String checkpoint);

  /**
   * Whether it is compacted, and has the last record of each of a table's rows, though maybe not of
   * the deleted ones.
   */
  default boolean hasEveryKey(TableName table, String checkpoint) {
    return false;
  }

  /**
   * The topics that cannot be read. The log goes on without them, and stands still there. A topic
   * stays among them until {@link #retryTopics}, so that a caller cannot miss that a reader has
   * left it out.
   */
  default Map<String, Trouble> unreadableTopics() {
    return Map.of();
  }

  /** Whether one of the {@link #unreadableTopics} has since been seen without its trouble. */
  default boolean isTopicBack() {
    return false;
  }

  /** Forgets which topics could not be read. It is called while no reader is open. */
  default void retryTopics() {}

  /** Why compaction may have removed deletes that a table behind the checkpoint has not had. */
  default Optional<String> lostDeletes(TableName table, String position, String checkpoint) {
    return Optional.empty();
  }

  /** Whether a reader that was at a position before a gap is to {@link #resume} further back. */
  default boolean rewinds(String position) {
    return false;
  }

  /** Where to go on for a reader that was at a position before a gap. */
  String resume(String position, String checkpoint);

  /**
   * Says, after a restore, where a table stands. After a crash that may be beyond the checkpoint.
   */
  void addTablePosition(String position);

  /** Whether records that {@code firn check} has read can still be read by a later command. */
  default boolean canBeSampled() {
    return true;
  }

  Reader read(String from, @Nullable String until);

  @Override
  default void close() {}

  /**
   * Why a topic cannot be read.
   *
   * @param text sentences with the cause, and what to do
   * @param temporary whether it can end without a person
   */
  record Trouble(String text, boolean temporary) {

    /** The failure for when nothing tells which tables the topic has events of. */
    public FirnException stoppingAll() {
      String message = text + " Any table may have events there, so all wait.";
      return temporary
          ? new FirnException.OutsideFailure(message)
          : new FirnException.BadSettings(message);
    }
  }

  /** What a source reports as the state of its log, with positions of this log. */
  record State(String start, String end, long bytes, Optional<String> broken) {}
}
