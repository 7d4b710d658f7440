package dev.firn.engine.internal.absence;

import dev.firn.engine.context.PipelineContext;
import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.StagedCopy;
import dev.firn.source.Source;
import dev.firn.source.TableUnavailableException;
import dev.firn.source.ability.SupportsLogRetention;
import dev.firn.source.ability.SupportsReplay;
import dev.firn.source.config.TableRule;
import dev.firn.source.table.SourceTable;
import java.time.Duration;
import org.jspecify.annotations.Nullable;

/**
 * Decides how long the log is held for a parked table. A held log fills the source's disk, and is
 * read again at each new stream. So it is held only for a while, and only as long as that is
 * cheaper than the copy that it saves.
 */
public final class LogHoldPolicy {
  /** PostgreSQL keeps a segment of this size in any case. */
  private static final long MIN_BYTES = 16L << 20;

  private static final long MAX_BYTES = 8L << 30;

  /** A cautious guess. */
  private static final long COPIED_BYTES_PER_SECOND = 20L << 20;

  /** The log is let go once it has been held for this long, or has grown to this size. */
  public record Limit(Duration time, long bytes) {
    static final Limit NONE = new Limit(Duration.ZERO, 0);
    static final Limit UNLIMITED = new Limit(Duration.ofSeconds(Long.MAX_VALUE), Long.MAX_VALUE);
  }

  private final PipelineContext context;
  private final Source source;

  // Tests set the property.
  private final Duration maxTime = Duration.ofMillis(Long.getLong("firn.hold.max-ms", 3_600_000));

  public LogHoldPolicy(PipelineContext context) {
    this.context = context;
    this.source = context.source();
  }

  /**
   * The limit for one table.
   *
   * @param table null if the source cannot describe it
   * @param refused whether a person has to change something first, which is seldom done soon
   */
  public Limit limitFor(@Nullable SourceTable table, LakeTable target, boolean refused) {
    // Such a source keeps its log whatever Firn does. But each session may have to search it for a
    // refused table's DDL, so that table still gets a limit if a copy can make up for it.
    if (!(source instanceof SupportsLogRetention) && !(refused && canCopyAgain(table, target))) {
      return Limit.UNLIMITED;
    }
    if (StagedCopy.of(target.table(), target.pipeline()).isPresent()) {
      // The log has been held for all of the copy so far, so its size says nothing.
      return new Limit(maxTime, Long.MAX_VALUE);
    }
    if (!canCopyAgain(table, target)) {
      return maxLimit();
    }
    long bytes = bytes(table, target);
    return refused && bytes < MIN_BYTES
        ? Limit.NONE
        : new Limit(maxTime, Math.max(MIN_BYTES, Math.min(MAX_BYTES, bytes)));
  }

  /** The limit for a table of which nothing is known. */
  public Limit maxLimit() {
    return new Limit(maxTime, MAX_BYTES);
  }

  /** Whether a table could have been copied again in the time that it has been parked. */
  public boolean isCopyCheaper(@Nullable SourceTable table, LakeTable target, Duration parked) {
    return canCopyAgain(table, target)
        && bytes(table, target) / COPIED_BYTES_PER_SECOND <= parked.toSeconds();
  }

  /** Whether a new copy needs no person, and leaves the table as the log would have. */
  private boolean canCopyAgain(@Nullable SourceTable table, LakeTable target) {
    TableRule rule = context.rule(target.source());
    return !(source instanceof SupportsReplay)
        && !rule.shared()
        && !rule.writeMode().append()
        && !rule.mergeRules().contains(TableRule.MergeRule.NULL_KEEPS_VALUE)
        && bytes(table, target) <= context.settings().recopyMaxBytes();
  }

  /** The size of the log as far as a hold is to blame for it. */
  long heldBytes(Source.LogState log) {
    return source instanceof SupportsLogRetention ? log.bytes() : 0;
  }

  /** Whether the source is half way to giving up the log, which would cost every table a copy. */
  boolean isLogAtRisk(Source.LogState log) {
    return source instanceof SupportsLogRetention retention
        && retention.spareBytes().orElse(Long.MAX_VALUE) < log.bytes();
  }

  private long bytes(@Nullable SourceTable table, LakeTable target) {
    try {
      return table == null || table.whyUnavailable().isPresent()
          ? target.sizeInBytes() * 4 // A row takes several times as much room in its source.
          : source.estimateBytes(table);
    } catch (TableUnavailableException e) {
      return bytes(null, target);
    }
  }
}
