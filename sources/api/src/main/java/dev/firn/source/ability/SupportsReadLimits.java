package dev.firn.source.ability;

import dev.firn.source.table.TableFingerprint;
import java.util.Optional;

/**
 * A {@code SourceTable} of which the source can withhold rows or columns, as a row filter does. The
 * methods take the fingerprint that the lake has stored, which is empty before the first copy.
 */
public interface SupportsReadLimits {
  /**
   * Why not even a copy may be made, with the fix: it would lack rows, or read what the source
   * withholds. Such a table also has a {@code SourceTable#whyNotCaptured}.
   */
  Optional<String> whyNotRead(TableFingerprint fingerprint);

  /** What the source now withholds, and the lake may have from before, in a few words. */
  Optional<String> withheldSince(TableFingerprint fingerprint);

  /** Whether what it {@link #withheldSince} may include whole rows, and not only columns. */
  default boolean withholdsRowsSince(TableFingerprint fingerprint) {
    return withheldSince(fingerprint).isPresent();
  }

  /**
   * Whether it is not read because it may hold what the source withholds of another table. That
   * stops showing once the other table has gone, so it is parked until a person asks for a copy.
   */
  default boolean mayHoldWithheldValues() {
    return false;
  }
}
