package dev.firn.engine.checkpoint;

import dev.firn.engine.plan.TablePlanner;
import dev.firn.source.ability.SupportsReadLimits;
import dev.firn.source.table.SourceTable;
import dev.firn.source.table.TableFingerprint;
import java.util.Optional;

/**
 * What a table's source has withheld while the table could not store that itself, as it was
 * missing, unreadable or unwritable. The source may stop showing it, and a copy would then read
 * what was withheld.
 *
 * @param cause why the table is to be parked until a person asks for a copy; empty if it is not
 * @param lastSeen stands in for the table's own fingerprint while that cannot be read
 */
public record WithheldValues(String cause, TableFingerprint lastSeen) {
  public static final WithheldValues NONE = new WithheldValues("", TableFingerprint.NONE);

  /**
   * Adds what the source shows now.
   *
   * @param stored the fingerprint in the lake; empty if the table is there and cannot be loaded
   */
  public WithheldValues after(SourceTable table, Optional<TableFingerprint> stored) {
    if (!cause.isEmpty() || !(table instanceof SupportsReadLimits limits)) {
      return this;
    }
    TableFingerprint before = stored.orElse(lastSeen);
    Optional<String> unread = limits.whyNotRead(before);
    // The table's own fingerprint may not know of the limit that this one has.
    boolean onlySeenHere = stored.isEmpty() && limits.whyNotRead(TableFingerprint.NONE).isEmpty();
    Optional<String> found =
        unread
            .filter(unused -> limits.mayHoldWithheldValues() || onlySeenHere)
            .map(why -> "It was not read, because " + why)
            .or(
                () ->
                    limits
                        .withheldSince(before)
                        .map(
                            what ->
                                "The source has withheld " + what + ", which the lake may have"));
    if (found.isPresent()) {
      return new WithheldValues(found.get(), TableFingerprint.NONE);
    }
    return stored.isPresent() || unread.isPresent() || TablePlanner.isUndescribed(table)
        ? this
        : new WithheldValues("", table.fingerprint());
  }
}
