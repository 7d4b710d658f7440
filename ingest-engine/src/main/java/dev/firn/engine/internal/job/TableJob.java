package dev.firn.engine.internal.job;

import dev.firn.engine.checkpoint.Checkpoint;
import dev.firn.engine.context.CycleResult;
import dev.firn.engine.plan.LakeTable;
import dev.firn.source.SourcePosition;
import dev.firn.source.table.SourceTable;
import java.util.Optional;
import java.util.concurrent.Executor;
import org.jspecify.annotations.Nullable;

/**
 * Long work on one table, which is out of the stream meanwhile.
 *
 * <p>The {@link JobScheduler} calls {@link #start}, and once the work {@link #hasEnded}, {@link
 * #check} on the session's thread, which alone may use the source. {@link #commit} and {@link
 * #close} follow in the background.
 */
public interface TableJob extends AutoCloseable {
  /** Each kind has threads of its own, so that none waits behind another. */
  enum Kind {
    /** Reads a whole table of the source. It can be given up, since a later run goes on with it. */
    COPY,
    /** Applies changes, or reconciles them with the source. */
    APPLY,
    /** Works on the lake alone. */
    LAKE
  }

  /**
   * Where a job has brought its table.
   *
   * @param entry the table as a checkpoint at that position lists it
   * @param rebuilt whether the table's rows were copied anew
   */
  record Completion(SourcePosition position, Checkpoint.TableEntry entry, boolean rebuilt) {}

  LakeTable target();

  Kind kind();

  /** Smaller jobs of a kind go first. */
  default long bytes() {
    return 0;
  }

  /** Starts the work, and runs {@code onEnd} after it, however it ends. */
  void start(Executor workers, Runnable onEnd);

  boolean hasEnded();

  /** Says why the work must not be committed, given the source table as it is now. */
  Optional<CycleResult> check(@Nullable SourceTable now);

  /** Commits the work, or returns why it has to be done again. Throws if it has failed. */
  Optional<CycleResult> commit();

  /** After a commit. Empty if the table needs a new plan before it has a position. */
  Optional<Completion> completion();

  /**
   * Whether it has committed a copy or a replay. It then has a {@link #completion} even if what
   * follows that commit has failed, as the work on the table's history may.
   */
  default boolean hasReplacedRows() {
    return false;
  }

  /** Makes the work and the commit end soon. It is called only when the session ends. */
  void cancel();

  @Override
  void close();
}
